package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/command/status"
	"github.com/rebound-go/rebound/reboundadmin"
	"github.com/rebound-go/rebound/reboundhttp"
)

const steeringName = "a\x1b[2J\u009b31m\u202e\nb\x7f"

// startAdmin serves an admin under /admin/, for a policy whose one host, the same server, is open.
func startAdmin(t *testing.T) (url string, payments *rebound.Policy) {
	admin, mux := reboundadmin.New(reboundadmin.WithToken("dummy")), http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect to another server was followed") }))
	t.Cleanup(elsewhere.Close)
	mux.Handle("/admin/", admin)
	mux.Handle("/read-only", reboundadmin.New())
	mux.Handle("/moved", http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	mux.HandleFunc("/other", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the token went to what is no admin")
		}
		_, _ = io.WriteString(w, "{}")
	})
	mux.HandleFunc("/down", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })

	payments = rebound.MustParse("CB(50%, minCalls:2, window:2, wait:1h) > BULKHEAD(4)", rebound.WithName("payments"), admin.Option())
	admin.Add(rebound.MustParse("CB", rebound.WithName(steeringName)), rebound.MustParse("RETRY(2)", rebound.WithName("plain")), payments)
	for range 3 {
		if resp, err := reboundhttp.NewClient(payments).Get(server.URL + "/down"); err == nil {
			resp.Body.Close()
		}
	}
	return server.URL, payments
}

func steers(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }

func TestStatusAndForce(t *testing.T) {
	url, payments := startAdmin(t)
	t.Setenv("REBOUND_ADMIN_TOKEN", "dummy")
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"right": "\uFEFFdummy\r\n", "wrong": "sk-wrong", "two": "sk-a\nsk-b", "empty": ""} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	host := strings.TrimPrefix(url, "http://")
	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"status URL/admin", 0, "Failing: payments (" + host + " is open)."},
		{"status HOST/admin/", 0, "the last failure was HTTP 503\n      breaker open, probes in "},
		{"status URL/admin", 0, "bulkhead 0 of 4 running, 0 queued"},
		{"status URL/admin", 0, "payments " + host + ": the breaker opened"},
		{"status URL/admin", 0, `a\x1b[2J\u009b31m\u202e\nb\x7f`},
		{"status URL/admin --find plain", 0, "not given the admin's Option"},
		{"status URL/admin --find nothing", 0, "no policy, host or key has that text"},
		{"status URL/admin --json", 0, `"health": "failing"`},
		{"status http://user:sk-password@HOST/absent?sk-query", 2, url + "/absent answered HTTP 404"},
		{"status URL/moved", 2, "redirects to another server"},
		{"status ftp://HOST", 2, "must be the admin's URL"},
		{"status", 2, "give the admin's URL"},
		{"status URL --interval 1s", 2, "goes with --watch"},
		{"force URL/admin payments open", 2, "then open, closed or reset"},
		{"force URL/admin open paymnts", 2, "plain, payments (" + host + ")"},
		{"force URL/admin open plain", 2, "plain has no CB"},
		{"force URL/admin open payments --token-file wrong", 2, "the token is missing or wrong"},
		{"force URL/admin open payments --token-file two", 2, "two must hold the token alone"},
		{"force URL/admin open payments --token-file empty", 2, "empty must hold the token alone"},
		{"force URL/admin open payments --token-file absent", 2, "--token-file"},
		{"force URL/read-only open payments", 2, "is read-only"},
		{"force URL/other open payments", 2, "with no report"},
		{"force URL/moved open payments", 2, "redirects to another server"},
		{"force URL/admin closed payments 127.0.0.1 --token-file right", 0, "forced closed: payments " + host},
		{"status URL/admin", 0, "[forced]"},
		{"force URL/admin open payments --json", 0, `"forced open: payments"`},
	} {
		code, stdout, stderr := execute(strings.Fields(strings.NewReplacer("URL", url, "HOST", host).Replace(c.args))...)
		if all := stdout + stderr; code != c.status || !strings.Contains(all, c.want) || strings.ContainsFunc(all, steers) || strings.Contains(all, "sk-") {
			t.Errorf("%s: status %d\n%s", c.args, code, all)
		}
	}
	if code, _, _ := execute("force", url+"/admin", "reset", "payments", ""); code != 2 || payments.BreakerState() != breaker.ForcedOpen {
		t.Errorf("with an empty host: status %d, and it is %v", code, payments.BreakerState())
	}
	t.Setenv("REBOUND_ADMIN_TOKEN", "")
	if _, _, stderr := execute("force", url+"/admin", "reset", "payments"); !strings.Contains(stderr, "set REBOUND_ADMIN_TOKEN") {
		t.Error(stderr)
	}

	var report reboundadmin.Report
	_, stdout, _ := execute("status", url+"/admin", "--json")
	if err := json.Unmarshal([]byte(stdout), &report); err != nil || report.Policies[1].Name != steeringName {
		t.Errorf("the JSON does not give the name back: %v\n%s", err, stdout)
	}
}

func TestWatchingSaysWhenItLosesTouchAndGoesOn(t *testing.T) {
	var requests atomic.Int32
	admin, stalled := reboundadmin.New(), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1) {
		case 2:
			w.WriteHeader(http.StatusBadGateway)
			return
		case 3:
			<-stalled
		}
		admin.ServeHTTP(w, r)
	}))
	defer server.Close()
	client, err := status.NewClient(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	var text, lines strings.Builder
	asText, asJSON := &watcher{out: &text}, &watcher{out: &lines, asJSON: true}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	released := false
	err = client.Watch(ctx, "", time.Millisecond, func(r *reboundadmin.Report, failure error) error {
		if released && r != nil {
			stop()
		} else if !released && requests.Load() == 3 && failure != nil && strings.Contains(failure.Error(), "not answering") {
			released = true
			close(stalled)
		}
		return errors.Join(asText.show(r, failure), asJSON.show(r, failure))
	})
	rest := text.String()
	for _, want := range []string{"No policy is in use", "Lost touch", "HTTP 502", "Lost touch", "not answering", "No policy is in use"} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found || err != nil {
			t.Fatalf("no %q in its place: %v\n%s", want, err, &text)
		}
	}
	for line := range strings.Lines(lines.String()) {
		if !json.Valid([]byte(line)) || strings.Contains(line, `"error"`) == strings.Contains(line, `"health"`) {
			t.Error(line)
		}
	}
}

func TestTheWorstStaysOnASmallScreen(t *testing.T) {
	text := "worst\n" + strings.Repeat(strings.Repeat("x", 100)+"\n", 20)
	if got := fitScreen(text, 80, 10); !strings.HasPrefix(got, "worst\n") || strings.Count(got, "xx\n") != 3 || !strings.Contains(got, "and more") {
		t.Error(got)
	}
	if got := fitScreen(text, 100, 24); got != text {
		t.Error(got)
	}
}
