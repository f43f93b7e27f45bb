package proxy

import (
	"bufio"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"testing"
)

// A request that is forwarded goes under the upstream's URL, with the path that the client meant. A Location that was
// under that URL leads to no other host. Nothing here is sent.
func FuzzTargetAndLocation(f *testing.F) {
	f.Add("/a%2Fb/{c}?x=1", "/v1//other.test/?key=secret&y=2")
	f.Add("http://other.test/%2e%2E/x", "http://127.0.0.1:8001/v1/a#b")
	f.Add("//other.test/..;/", "/v1/\\other.test")
	f.Add("*", "../x?key=secret")
	all, err := parseUpstreams([]string{"http://127.0.0.1:8001/v1?key=secret"})
	if err != nil {
		f.Fatal(err)
	}
	p := &Proxy{upstreams: all}
	f.Fuzz(func(t *testing.T, target, location string) {
		in, err := http.ReadRequest(bufio.NewReader(strings.NewReader("GET " + target + " HTTP/1.1\r\nHost: proxy.test\r\n\r\n")))
		if err != nil {
			t.Skip()
		}
		if code, _ := all.objection(in); code != 0 {
			return
		}
		out := in.Clone(t.Context())
		p.rewrite(&httputil.ProxyRequest{In: in, Out: out})
		sent, err := url.ParseRequestURI(out.URL.RequestURI())
		if err != nil || out.URL.Host != "127.0.0.1:8001" || out.Host != "" || !strings.HasPrefix(path.Clean(sent.Path)+"/", "/v1/") ||
			sent.Path != "/v1/"+strings.TrimPrefix(in.URL.Path, "/") || sent.RawQuery != in.URL.RawQuery {
			t.Fatalf("it goes to %v: %v", out.URL, err)
		}
		given, err := url.Parse(location)
		if err != nil {
			return
		}
		moved, err := url.Parse(p.relocate(all.withoutOwnQuery(location), out.URL, in))
		if err != nil || moved.Host != given.Host && !strings.EqualFold(moved.Host, in.Host) || strings.Contains("&"+moved.RawQuery+"&", "&key=secret&") {
			t.Errorf("the Location becomes %v: %v", moved, err)
		}
	})
}
