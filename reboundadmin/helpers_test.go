package reboundadmin_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundadmin"
	"github.com/rebound-go/rebound/reboundhttp"
)

const (
	token = "dummy-token"
	// touchy opens at the second failure.
	touchy = "CB(50%, minCalls:2, window:2, wait:30s)"
)

var errDown = errors.New("down")

func succeed(context.Context) error { return nil }
func fail(context.Context) error    { return errDown }

func run(p *rebound.Policy, times int, fn func(context.Context) error) (err error) {
	for range times {
		err = p.Run(context.Background(), fn)
	}
	return err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type admin struct {
	*reboundadmin.Admin
	t testing.TB
}

func newAdmin(t testing.TB) admin { return admin{reboundadmin.New(reboundadmin.WithToken(token)), t} }

func (a admin) policy(name, line string, opts ...rebound.Option) *rebound.Policy {
	p := rebound.MustParse(line, append(opts, rebound.WithName(name), a.Option())...)
	a.Add(p)
	return p
}

func (a admin) serve(method, target, body string, headers ...string) *httptest.ResponseRecorder {
	w, req := httptest.NewRecorder(), httptest.NewRequest(method, target, strings.NewReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	a.ServeHTTP(w, req)
	return w
}

func (a admin) json(find string) string {
	return a.serve("GET", "/?format=json&find="+find, "").Body.String()
}

func (a admin) find(text string) (r reboundadmin.Report) {
	a.t.Helper()
	if err := json.Unmarshal([]byte(a.json(text)), &r); err != nil {
		a.t.Fatal(err)
	}
	return r
}

func (a admin) report() reboundadmin.Report { return a.find("") }

// force returns the status and all the words of the result.
func (a admin) force(to, name, key string) string {
	w := a.serve("POST", "/", string(must(json.Marshal(reboundadmin.Order{To: to, Name: name, Key: key}))), "Authorization: Bearer "+token)
	var r reboundadmin.Result
	_ = json.Unmarshal(w.Body.Bytes(), &r)
	return fmt.Sprint(w.Code, " ", strings.Join(append(r.Done, r.Notes...), "; "), r.Error)
}

func (a admin) changes() (texts []string) {
	for _, c := range a.report().Changes {
		texts = append(texts, fmt.Sprintf("%s x%d +%d", c.Text, c.Times, c.OtherKeys))
	}
	return texts
}

// states sums up a report, in its order.
func states(r reboundadmin.Report) string {
	var all []string
	for _, p := range r.Policies {
		all = append(all, fmt.Sprint(p.Name, " ", p.State, p.Marks))
		for _, row := range p.Keys {
			all = append(all, fmt.Sprint("> ", row.Host, " ", row.State, row.Marks))
		}
	}
	return strings.ReplaceAll(strings.Join(all, ", "), "[]", "")
}

func expect[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func expectIn(t testing.TB, got any, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("no %q in %v", want, got)
		}
	}
}

// hosts is a transport that uses no network. Those whose names start with "down" answer 503.
type hosts struct{}

func (hosts) RoundTrip(req *http.Request) (*http.Response, error) {
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody, Request: req}
	if strings.HasPrefix(req.URL.Host, "down") {
		resp.StatusCode = http.StatusServiceUnavailable
	}
	return resp, nil
}

// getter returns a function that requests some URLs, and gives the last one's error.
func getter(p *rebound.Policy, opts ...reboundhttp.Option) func(urls ...string) error {
	client := &http.Client{Transport: reboundhttp.NewTransport(hosts{}, p, opts...)}
	return func(urls ...string) (err error) {
		for _, url := range urls {
			var resp *http.Response
			if resp, err = client.Get(url); err == nil {
				resp.Body.Close()
			}
		}
		return err
	}
}
