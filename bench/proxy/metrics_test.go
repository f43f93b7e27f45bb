//go:build linux

package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The proxy cannot link OpenTelemetry, so it spells its metrics itself. These lines bring about every one that both have.
var metricLines = []string{
	"RETRY(2, waitDuration:1ms) > CB(50%, minCalls:2, wait:1h) > BULKHEAD(5) > LIMIT(100/s)",
	"HEDGE(1ms, budget:none)",
	"LIMIT(1/h, maxWait:0)",
	"LIMIT(1/h, maxWait:2h, shadow:true) > LIMIT(1/h, maxWait:0, shadow:true)",
	"FAULT(100%)",
	"TIMEOUT(1ms) > FAULT(100%, delay:1h)",
}

func TestTheProxysMetricsAreThoseOfOpenTelemetry(t *testing.T) {
	hedge := make(chan bool)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if strings.HasPrefix(req.URL.Path, "/HEDGE") { // an attempt and its hedge wait for each other
			select {
			case hedge <- true:
			case <-hedge:
			}
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer upstream.Close()
	l := &lab{ctx: t.Context(), dir: t.TempDir()}
	defer l.close()
	l.build("../..")

	var pages string
	for _, line := range metricLines {
		listen, admin := freeAddress(), freeAddress()
		l.start(admin, l.rebound(), "proxy", "--listen", listen, "--admin", admin, "--upstream", upstream.URL, "-p", line)
		get(t, listen+"/"+url.PathEscape(line))
		get(t, listen+"/"+url.PathEscape(line))
		pages += get(t, admin+"/metrics")
	}
	program := must(filepath.Abs("testdata/otel/main.go"))
	otel := exec.CommandContext(t.Context(), "go", append([]string{"run", "-C", "../../contrib/reboundotel", program, upstream.URL}, metricLines...)...)
	otel.Stderr = os.Stderr
	ours, theirs := seriesIn(pages), seriesIn(string(must(otel.Output())))

	for _, series := range ours {
		if !slices.Contains(theirs, series) {
			t.Error("only the proxy has", series)
		}
	}
	for _, series := range theirs {
		if !slices.Contains(ours, series) {
			t.Error("only OpenTelemetry has", series)
		}
	}
	for _, kind := range []string{"calls", "attempts", "retries", "refusals", "hedges", "faults", "waits"} {
		if !slices.Contains(ours, "# TYPE rebound_"+kind+"_total counter") {
			t.Error("no line brought about any", kind)
		}
	}
}

func get(t *testing.T, address string) string {
	resp := must(http.DefaultClient.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address, nil)))) //nolint:bodyclose // it is closed below, which the linter cannot see through must
	defer resp.Body.Close()
	return string(must(io.ReadAll(resp.Body)))
}

var label = regexp.MustCompile(`\w+="[^"]*"`)

// seriesIn returns the types, names and labels on a page of metrics, without the proxy's own.
func seriesIn(page string) (all []string) {
	for line := range strings.Lines(page) {
		name, _, _ := strings.Cut(line, "{")
		switch {
		case strings.Contains(name, "rebound_proxy_"):
		case strings.HasPrefix(line, "# TYPE rebound_"):
			all = append(all, strings.TrimSpace(line))
		case strings.HasPrefix(line, "rebound_"):
			labels := slices.DeleteFunc(label.FindAllString(line, -1), func(l string) bool { return strings.HasPrefix(l, "upstream=") })
			slices.Sort(labels)
			all = append(all, name+"{"+strings.Join(labels, ",")+"}")
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
