// Package status is the client of reboundadmin behind rebound status and rebound force.
package status

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/rebound-go/rebound/reboundadmin"
)

const (
	// timeLimit outlasts an admin's longest rest between reports.
	timeLimit    = 15 * time.Second
	maxAnswer    = 32 << 20
	maxRedirects = 5
)

// A Client talks to one admin.
type Client struct {
	url  *url.URL
	http http.Client
}

// NewClient takes the admin's URL, or its address alone.
func NewClient(address string) (*Client, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, errors.New("the first argument must be the admin's URL, such as http://127.0.0.1:9090/")
	}
	if u.Hostname() == "" { // as it was given to --admin
		u.Host = "127.0.0.1" + u.Host
	}
	c := &Client{url: u}
	c.http.Timeout = timeLimit
	c.http.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		// A mux adds a slash in this way. The token must go nowhere else, and an order must not become a GET.
		if next.URL.Scheme != u.Scheme || next.URL.Host != u.Host || via[0].Method != http.MethodGet || len(via) > maxRedirects {
			return http.ErrUseLastResponse
		}
		return nil
	}
	return c, nil
}

// String returns the URL, less what may be secret in it.
func (c *Client) String() string {
	return (&url.URL{Scheme: c.url.Scheme, Host: c.url.Host, Path: c.url.Path}).String()
}

// Read returns the report of the policies, hosts and keys that have a text, which may be empty.
func (c *Client) Read(ctx context.Context, find string) (*reboundadmin.Report, error) {
	u, query := *c.url, c.url.Query()
	query.Set("format", "json")
	query.Set("find", find)
	u.RawQuery = query.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	var report reboundadmin.Report
	got, err := c.send(req, &report)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot reach %s: %w", c, err)
	case got.status/100 == 3:
		return nil, fmt.Errorf("%s redirects to another server, or without end; give the admin's own URL", c)
	case got.status != http.StatusOK || report.Policies == nil || report.Health == "":
		return nil, fmt.Errorf("%s answered HTTP %d, with no report; is that where the admin is mounted?", c, got.status)
	}
	c.url.Path, c.url.RawPath = got.from.Path, got.from.RawPath
	return &report, nil
}

// Force sends an order. It reads first, so that the token goes only to an admin that has a use for it.
func (c *Client) Force(ctx context.Context, token string, order reboundadmin.Order) (*reboundadmin.Result, error) {
	report, err := c.Read(ctx, "")
	if err != nil {
		return nil, err
	}
	if !report.CanForce {
		return nil, fmt.Errorf("%s is read-only, since it was given no token", c)
	}
	body, err := json.Marshal(order)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	var result reboundadmin.Result
	got, err := c.send(req, &result)
	const inDoubt = "it may or may not have been done, so look with rebound status"
	switch {
	case err != nil:
		return nil, fmt.Errorf("no answer came from %s (%w); %s", c, err, inDoubt)
	case result.Error != "":
		return nil, errors.New(Text(result.Error))
	case got.status != http.StatusOK || result.Done == nil:
		return nil, fmt.Errorf("%s answered HTTP %d, with no result; %s", c, got.status, inDoubt)
	}
	return &result, nil
}

type answer struct {
	status int
	from   *url.URL // after any redirects
}

// send leaves into as it is if the answer is not JSON.
func (c *Client) send(req *http.Request, into any) (answer, error) {
	resp, err := c.http.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok { // its text has the whole URL
		return answer{}, errors.New(Text(failure.Err.Error()))
	} else if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	_ = json.Unmarshal(body, into) // the caller finds what is missing
	return answer{resp.StatusCode, resp.Request.URL}, err
}
