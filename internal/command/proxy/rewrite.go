package proxy

import (
	"cmp"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/rebound-go/rebound/internal/status"
)

// rewrite addresses a request to the first upstream, from which reboundhttp may move it to another. Of what the client
// asked for, only the path and the query have a say.
func (p *Proxy) rewrite(r *httputil.ProxyRequest) {
	first, in, out := p.upstreams[0], r.In, r.Out
	*out.URL = url.URL{Scheme: first.Scheme, Host: first.Host, Path: cmp.Or(in.URL.Path, "/"), RawPath: mendEscapes(in.URL.RawPath), RawQuery: in.URL.RawQuery, ForceQuery: in.URL.ForceQuery}
	if first.base != "" {
		out.URL.RawPath = first.base + out.URL.EscapedPath()
		out.URL.Path, _ = url.PathUnescape(out.URL.RawPath) // package url escaped both parts
	}
	if !p.config.PreserveHost {
		out.Host = ""
	}
	p.setForwarded(r)
	// A connection that has switched to h2c would carry requests that the proxy never sees. Clients offer it, and do not insist.
	if offers := out.Header["Upgrade"]; offers != nil && strings.Contains(strings.ToLower(offers[0]), "h2c") {
		delete(out.Header, "Upgrade")
		delete(out.Header, "Connection")
	}
	if len(in.Trailer) > 0 && out.Body != nil {
		// ReverseProxy has copied the trailer while it was still empty. HTTP/1.1 can send one only after chunks.
		out.Trailer, out.ContentLength, out.TransferEncoding = in.Trailer, -1, []string{"chunked"}
	}
}

// mendEscapes escapes the bytes of a path that its client should have. Package url would otherwise escape the
// whole path anew, and so turn a %2F in it into a slash.
func mendEscapes(raw string) string {
	var mended strings.Builder
	for _, c := range []byte(raw) {
		if c <= ' ' || c > '~' || strings.IndexByte("\"#<>\\^`{|}", c) >= 0 {
			mended.WriteString(url.PathEscape(string([]byte{c})))
		} else {
			mended.WriteByte(c)
		}
	}
	return mended.String()
}

// setForwarded says who asked. What the request itself says of that counts only if it came from a trusted proxy.
func (p *Proxy) setForwarded(r *httputil.ProxyRequest) {
	in, out := r.In.Header, r.Out.Header
	client, _, _ := net.SplitHostPort(r.In.RemoteAddr)
	values := []string{client, r.In.Host, "http"} // as SetXForwarded would have them, in one allocation
	if p.config.TrustedProxies == 0 {
		for name := range out {
			if claimsOrigin(name) {
				delete(out, name)
			}
		}
	} else if earlier := in["X-Forwarded-For"]; earlier != nil {
		values[0] = strings.Join(earlier, ", ") + ", " + client
	}
	out["X-Forwarded-For"], out["X-Forwarded-Host"], out["X-Forwarded-Proto"] = values[0:1:1], values[1:2:2], values[2:]
	for _, name := range [...]string{"Forwarded", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if p.config.TrustedProxies > 0 && in[name] != nil {
			out[name] = in[name]
		}
	}
}

// claimsOrigin reports whether a header says where a request came from. To CGI and WSGI an underscore is a hyphen.
func claimsOrigin(name string) bool {
	if name[0] != 'X' {
		return false
	}
	name = strings.ToLower(strings.ReplaceAll(name, "_", "-"))
	return name == "x-real-ip" || strings.HasPrefix(name, "x-forwarded-")
}

// restate makes an upstream's response the proxy's.
func (p *Proxy) restate(resp *http.Response) error {
	v := visitOf(resp.Request.Context())
	v.answered(resp)
	delete(resp.Header, status.Refused) // it speaks for one attempt alone
	delete(resp.Header, "Alt-Svc")      // it would lead clients around the proxy
	if isGRPC(v.req) {
		restateGRPC(resp)
	}
	for _, name := range [...]string{"Location", "Content-Location"} {
		if values := resp.Header[name]; len(values) == 1 {
			values[0] = p.relocate(p.upstreams.withoutOwnQuery(values[0]), resp.Request.URL, v.req)
		}
	}
	// HTTP/2 can have both a length and a trailer. In HTTP/1.1 the length would leave no room for the trailer.
	mayTrail := len(resp.Trailer) > 0 || resp.ProtoMajor == 2 && resp.ContentLength > 0 && resp.Request.Header["Te"] != nil
	if mayTrail && v.req.ProtoMajor == 1 && v.req.Method != http.MethodHead {
		delete(resp.Header, "Content-Length")
	}
	if resp.StatusCode != http.StatusSwitchingProtocols { // ReverseProxy would copy each value
		maps.Copy(v.Header(), resp.Header)
		resp.Header = nil
	}
	return nil
}

// relocate turns a URL under an upstream into the same one under the proxy. Any other is returned as it is.
func (p *Proxy) relocate(location string, from *url.URL, req *http.Request) string {
	target, err := url.Parse(location)
	if err != nil || target.Host == "" && !strings.HasPrefix(target.Path, "/") {
		return location
	}
	resolved := from.ResolveReference(target)
	if p.config.PreserveHost && strings.EqualFold(resolved.Host, req.Host) {
		resolved.Scheme, resolved.Host = from.Scheme, from.Host
	}
	for _, u := range p.upstreams {
		rest, under := strings.CutPrefix(resolved.EscapedPath(), u.base)
		if !under || rest != "" && rest[0] != '/' || addressOf(resolved) != u.address {
			continue
		}
		moved := url.URL{RawPath: cmp.Or(rest, "/"), RawQuery: target.RawQuery, Fragment: target.Fragment, RawFragment: target.RawFragment}
		switch {
		case p.config.PreserveHost && strings.EqualFold(target.Host, req.Host):
			moved.Scheme, moved.Host = target.Scheme, target.Host
		case target.Host != "" && req.Host != "":
			moved.Scheme, moved.Host = p.originOf(req)
		case strings.HasPrefix(rest, "//"): // which would name a host
			moved.RawPath = "/." + rest
		}
		moved.Path, _ = url.PathUnescape(moved.RawPath)
		return moved.String()
	}
	return location
}

// originOf returns the scheme and the host by which a client knows the proxy.
func (p *Proxy) originOf(req *http.Request) (scheme, host string) {
	if p.config.TrustedProxies == 0 {
		return "http", req.Host
	}
	outermost := func(name string) string {
		first, _, _ := strings.Cut(req.Header.Get(name), ",")
		return strings.TrimSpace(first)
	}
	scheme = "http"
	if outermost("X-Forwarded-Proto") == "https" {
		scheme = "https"
	}
	return scheme, cmp.Or(outermost("X-Forwarded-Host"), req.Host)
}
