package proxy

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func echoTarget(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.RequestURI) }

func echoHeader(w http.ResponseWriter, req *http.Request) {
	for name, values := range req.Header {
		w.Header()["Got-"+name] = values
	}
	w.Header().Set("Got-Host", req.Host)
	w.Header().Set("Got-Proto", req.Proto)
}

func TestAPathReachesEveryReplicaUnchangedOrNone(t *testing.T) {
	echo := serve(t, echoTarget)
	plain := start(t, Config{}, down(t), echo)
	based := start(t, Config{}, down(t)+"/first", echo+"/base/")
	for target, climbs := range map[string]bool{
		"/": false, "/a%2Fb/%41?x=1;y=%zz&&": false, "//other.example/x": false, "/a//b/./c": false, "/a..b/...": false, "/x?": false, "/*": false, "/x?p=/../": false,
		"/..": true, "/a/../../x": true, "/%2e%2E/x": true, "/a%2F..%2F..%2Fx": true, "/..%5Cx": true, "/..;a/x": true, "/%252e%252e/x": true,
	} {
		text := "GET " + target + " HTTP/1.1\r\nHost: x\r\n\r\n"
		if got := plain.dial(text).answer(); got.body != target {
			t.Errorf("%s became %d %q", target, got.code, got.body)
		}
		if got := based.dial(text).answer(); climbs && got.code != 400 || !climbs && got.body != "/base"+target {
			t.Errorf("under a base path, %s became %d %q", target, got.code, got.body)
		}
	}
	if got := based.dial("GET /a%2Fb|é HTTP/1.1\r\nHost: x\r\n\r\n").answer(); got.body != "/base/a%2Fb%7C%C3%A9" {
		t.Error(got.body)
	}
}

func TestNoRequestReachesAnotherAddress(t *testing.T) {
	var strays atomic.Int32
	other := serve(t, func(http.ResponseWriter, *http.Request) { strays.Add(1) })
	upstream := serve(t, func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/away" {
			http.Redirect(w, req, other, http.StatusTemporaryRedirect)
		}
	})
	for _, config := range []Config{{}, {PreserveHost: true, TrustedProxies: 1}} {
		r := start(t, config, upstream)
		for line, code := range map[string]int{
			"GET " + other + "/x": 200, "GET " + other: 200, "GET /": 200, "GET //" + hostOf(other): 200, "GET /@" + hostOf(other): 200, "GET /away": 307, "POST /away": 307,
			"CONNECT " + hostOf(other): 501, "CONNECT /": 501, "GET *": 400, "GET http:" + hostOf(other): 400, "GET @" + hostOf(other): 400,
		} {
			if got := r.dial(fmt.Sprintf("%s HTTP/1.1\r\nHost: %s\r\nX-Forwarded-Host: %[2]s\r\n\r\n", line, hostOf(other))).answer(); got.code != code {
				t.Errorf("%s: %d %q, want %d", line, got.code, got.body, code)
			}
		}
	}
	if strays.Load() != 0 {
		t.Error("the other server had requests:", strays.Load())
	}
}

func TestTheUpstreamLearnsWhoAskedAndNoForgery(t *testing.T) {
	echo := serve(t, echoHeader)
	text := "GET / HTTP/1.1\r\nHost: shop.example\r\nX-Forwarded-For: 192.0.2.1\r\nX-Forwarded-Proto: https\r\nX-Real-IP: 192.0.2.1\r\nX_Forwarded_For: 192.0.2.1\r\n" +
		"Connection: X-Hop, Upgrade, HTTP2-Settings\r\nX-Hop: 1\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\nProxy-Authorization: dummy\r\nAuthorization: dummy\r\n\r\n"
	start(t, Config{}, down(t), echo).dial(text).answer().expect(t, 200,
		"Got-Host", hostOf(echo), "Got-X-Forwarded-For", "127.0.0.1", "Got-X-Forwarded-Host", "shop.example", "Got-X-Forwarded-Proto", "http", "Got-X-Real-Ip", "", "Got-X_forwarded_for", "",
		"Got-X-Hop", "", "Got-Upgrade", "", "Got-Http2-Settings", "", "Got-Proxy-Authorization", "", "Got-Authorization", "dummy", "Got-User-Agent", "", "Got-Accept-Encoding", "", "Got-Rebound-Patience", "")
	start(t, Config{PreserveHost: true, TrustedProxies: 1}, down(t), echo).dial(text).answer().expect(t, 200,
		"Got-Host", "shop.example", "Got-X-Forwarded-For", "192.0.2.1, 127.0.0.1", "Got-X-Forwarded-Proto", "https", "Got-X-Real-Ip", "192.0.2.1")
}

func TestNoContentTypeIsMadeUp(t *testing.T) {
	start(t, Config{}, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		fmt.Fprint(w, "<html>")
	})).get("/").expect(t, 200, "Content-Type", "")
}

func TestALocationAtAnUpstreamLeadsBackThroughTheProxy(t *testing.T) {
	upstream := serve(t, func(w http.ResponseWriter, req *http.Request) {
		answering(302, "Location", strings.ReplaceAll(req.Header.Get("To"), "SELF", req.Host))(w, req)
	}) + "/base"
	for _, r := range []*running{start(t, Config{}, upstream), start(t, Config{}, down(t)+"/base", upstream), start(t, Config{PreserveHost: true}, upstream)} {
		for to, want := range map[string]string{
			"http://SELF/base/a%2Fb?q=1#f": r.url + "/a%2Fb?q=1#f", "/base/x": "/x", "/base": "/", "next": "next",
			"/base//other.example": "/.//other.example", "https://other.example/base/x": "https://other.example/base/x",
		} {
			r.get("/", "To", to).expect(t, 302, "Location", want)
		}
	}
	behind := start(t, Config{TrustedProxies: 1}, upstream)
	behind.get("/", "To", "http://SELF/base/x", "X-Forwarded-Proto", "https", "X-Forwarded-Host", "shop.example").expect(t, 302, "Location", "https://shop.example/x")
}

func TestUpstreamsAreReachedByEachProtocol(t *testing.T) {
	secure := httptest.NewUnstartedServer(http.HandlerFunc(echoHeader))
	secure.EnableHTTP2, secure.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	secure.StartTLS()
	t.Cleanup(secure.Close)
	ca, plain := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), serve(t, echoHeader)
	for protocol, want := range map[Protocol][2]string{Auto: {"HTTP/1.1", "HTTP/2.0"}, HTTP1: {"HTTP/1.1", "HTTP/1.1"}, HTTP2: {"HTTP/2.0", "HTTP/2.0"}} {
		start(t, Config{Protocol: protocol}, plain).get("/").expect(t, 200, "Got-Proto", want[0])
		start(t, Config{Protocol: protocol, CA: ca}, secure.URL).get("/").expect(t, 200, "Got-Proto", want[1])
	}
	untrusting := start(t, Config{}, secure.URL)
	untrusting.get("/").expect(t, 502)
	untrusting.awaitMessage("certificate")
}

func TestTrailersPassBothWaysOverEachProtocolAndARetry(t *testing.T) {
	failing := serve(t, func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	upstream := serve(t, func(w http.ResponseWriter, req *http.Request) {
		body := must(io.ReadAll(req.Body))
		if req.URL.Path == "/declared" {
			w.Header().Set("Trailer", "Sum")
			defer w.Header().Set("Sum", req.Trailer.Get("Sum"))
		} else {
			defer w.Header().Set(http.TrailerPrefix+"Sum", req.Trailer.Get("Sum"))
		}
		if req.ProtoMajor == 1 {
			w.(http.Flusher).Flush()
		}
		_, _ = w.Write(body)
	})
	for _, outbound := range []Protocol{HTTP1, HTTP2} {
		for _, inbound := range []Protocol{HTTP1, HTTP2} {
			r := start(t, Config{Protocol: outbound, Guard: "TIMEOUT(1m)"}, failing, upstream)
			r.client = clientFor(inbound)
			for _, path := range []string{"/declared", "/undeclared"} {
				req := r.request("PUT", path, io.MultiReader(strings.NewReader("data")), "TE", "trailers")
				req.Trailer = http.Header{"Sum": {"42"}}
				if got := r.do(req); got.body != "data" || got.trailer.Get("Sum") != "42" {
					t.Errorf("%s to %s, %s: %+v", inbound, outbound, path, got)
				}
			}
		}
	}
}

func TestTheUpstreamDecidesWhetherAnExpectedBodyIsSent(t *testing.T) {
	r := start(t, Config{}, down(t), serve(t, func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/no" {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		_, _ = w.Write(must(io.ReadAll(req.Body)))
	}))
	const rest = " HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n"
	declined := r.dial("POST /no" + rest)
	got := declined.answer()
	if got.code == 100 && r.entries(1)[0].DurationMs > 1000 { // the transport waits no longer for the upstream's word
		got = declined.answer()
	}
	got.expect(t, 413)
	accepted := r.dial("POST /yes" + rest)
	accepted.answer().expect(t, 100)
	fmt.Fprint(accepted, "data")
	if got := accepted.answer(); got.code != 200 || got.body != "data" {
		t.Errorf("%+v", got)
	}
}

func TestSpreadUsesEveryUpstreamAndOtherwiseTheFirst(t *testing.T) {
	a, b := serve(t, echoHeader), serve(t, echoHeader)
	for spread, want := range map[bool]int{false: 1, true: 2} {
		r, hosts := start(t, Config{Spread: spread}, a, b), map[string]bool{}
		for range 10 {
			hosts[r.get("/").header.Get("Got-Host")] = true
		}
		if len(hosts) != want || !hosts[hostOf(a)] {
			t.Errorf("spread %v: %v", spread, hosts)
		}
	}
}
