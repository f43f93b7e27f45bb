package reboundtest_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rebound-go/rebound/reboundtest"
)

func send(t *testing.T, url string, limit time.Duration) (*http.Response, string, error) {
	client := http.Client{Timeout: limit, Transport: &http.Transport{DisableKeepAlives: true}}
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader("hello"))
	resp, err := client.Do(req)
	if err != nil {
		return nil, "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return resp, string(body), err
}

func TestRepliesComeInOrderAndTheLastRepeats(t *testing.T) {
	s := reboundtest.NewServer(
		reboundtest.Reply{Status: 429, Header: http.Header{"retry-after": {"2"}}, Delay: 30 * time.Millisecond},
		reboundtest.Reply{Body: "fine"},
	)
	defer s.Close()
	for _, want := range []string{"429 2 Too Many Requests\n", "200  fine", "200  fine"} {
		resp, body, err := send(t, s.URL+"/a?b", time.Minute) //nolint:bodyclose // send does
		if err != nil || fmt.Sprint(resp.StatusCode, " ", resp.Header.Get("Retry-After"), " ", body) != want {
			t.Errorf("%v %q, %v; want %q", resp, body, err, want)
		}
	}
	got := s.Requests()
	if r := got[0]; r.Method != "POST" || r.URL != "/a?b" || string(r.Body) != "hello" || s.Connections() != 3 || got[1].At.Sub(r.At) < 30*time.Millisecond {
		t.Errorf("%+v", got)
	}
}

func TestFaults(t *testing.T) {
	for fault, check := range map[reboundtest.Fault]func(body string, err error) bool{
		reboundtest.Reset:     func(_ string, err error) bool { return err != nil && !os.IsTimeout(err) },
		reboundtest.Stall:     func(body string, err error) bool { return body == "" && os.IsTimeout(err) },
		reboundtest.StallBody: func(body string, err error) bool { return body == "ab" && os.IsTimeout(err) },
		reboundtest.Truncate:  func(body string, err error) bool { return body == "ab" && errors.Is(err, io.ErrUnexpectedEOF) },
	} {
		t.Run(fault.String(), func(t *testing.T) {
			t.Parallel()
			s := reboundtest.NewServer(reboundtest.Reply{Body: "abcd", Fault: fault})
			defer s.Close()
			if _, body, err := send(t, s.URL, time.Second); !check(body, err) { //nolint:bodyclose // send does
				t.Errorf("%q, %v", body, err)
			}
		})
	}
}

func TestCloseEndsAStall(t *testing.T) {
	s := reboundtest.NewServer(reboundtest.Reply{Fault: reboundtest.Stall})
	go func() {
		for len(s.Requests()) == 0 {
			time.Sleep(time.Millisecond)
		}
		s.Close()
	}()
	if _, _, err := send(t, s.URL, time.Minute); err == nil || os.IsTimeout(err) { //nolint:bodyclose // send does
		t.Error(err)
	}
}
