package reboundhttp

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
)

// An Endpoint is one place where a service can be reached. See [WithEndpoints].
type Endpoint struct {
	// URL is a scheme and a host, perhaps with a path that takes the place of the first endpoint's. Its user and its
	// query are this endpoint's own, as Header is.
	URL string
	// Header is set on every request to this endpoint, in place of the caller's headers of the same names.
	Header http.Header
	// Replica says that it is the same service as the first: it may see the caller's headers, and it knows the same Idempotency-Keys.
	Replica bool
	// Transport sends the requests to this endpoint, in place of the base transport. It is the place for an oauth2.Transport or a signer.
	//
	// An endpoint that is no replica must not get the first one's credentials. So it needs a Transport unless the base is
	// http.DefaultTransport, or an *http.Transport that has no client certificate and no TLS dialer. To share any other base, set this to that base.
	Transport http.RoundTripper
}

// An endpoint is an Endpoint that has been checked.
type endpoint struct {
	url    *url.URL
	path   string // escaped, with no slash at its end
	header http.Header
	name   string // of its state
	family int32  // zero for the first and its replicas, and otherwise its own

	transport http.RoundTripper // its own, or nil
	pathless  bool              // no endpoint of its service has a path
}

func newEndpoint(given Endpoint) (*endpoint, error) {
	u, err := url.Parse(given.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("must start with http:// or https:// and a host") // it is not quoted, since it may hold a secret
	}
	e := &endpoint{url: u, path: strings.TrimRight(u.EscapedPath(), "/"), header: http.Header{}, name: originKey(u), transport: given.Transport}
	if password, _ := u.User.Password(); u.User != nil {
		(&http.Request{Header: e.header}).SetBasicAuth(u.User.Username(), password)
	}
	for name, values := range given.Header {
		e.header[http.CanonicalHeaderKey(name)] = slices.Clone(values)
	}
	return e, nil
}

// mayAddCredentials returns why a base transport cannot be trusted with another provider's requests, or "".
func mayAddCredentials(base http.RoundTripper) (why string) {
	standard, ok := base.(*http.Transport)
	switch {
	case reflect.ValueOf(base).Comparable() && base == http.DefaultTransport: // the whole program uses it, for every host
		return ""
	case !ok:
		return fmt.Sprintf("is a %T, which may add credentials", base)
	case standard.DialTLSContext != nil || standard.DialTLS != nil: //nolint:staticcheck // net/http still calls it
		return "has a TLS dialer, which may present a client certificate"
	}
	// A transport's first request writes this field, and Clone waits for that.
	if config := standard.Clone().TLSClientConfig; config != nil && (len(config.Certificates) > 0 || config.GetClientCertificate != nil) {
		return "has a client certificate"
	}
	return ""
}

func (e *endpoint) hasOrigin(u *url.URL) bool {
	return u.Scheme == e.url.Scheme && (u.Host == e.url.Host || originKey(u) == originKey(e.url))
}

// covers reports whether a URL lies under the endpoint's. One with a segment .. might not at the server.
func (e *endpoint) covers(u *url.URL) bool {
	rest, under := strings.CutPrefix(u.EscapedPath(), e.path)
	mayLeave := !e.pathless && (strings.Contains(u.Path, "/../") || strings.HasSuffix(u.Path, "/.."))
	return under && (rest == "" || rest[0] == '/') && u.Opaque == "" && e.hasOrigin(u) && !mayLeave
}

// differsOnlyInOrigin reports whether a relative URL means the same at both endpoints.
func (e *endpoint) differsOnlyInOrigin(other *endpoint) bool {
	return e.path == other.path && e.url.RawQuery == "" && other.url.RawQuery == ""
}

// translate returns the URL at this endpoint for one that another covers. It has neither one's own parameters.
func (e *endpoint) translate(u *url.URL, from *endpoint) *url.URL {
	moved := *u
	moved.Scheme, moved.Host, moved.User = e.url.Scheme, e.url.Host, nil
	if e.path != from.path {
		moved.RawPath = e.path + u.EscapedPath()[len(from.path):]
		moved.Path, _ = url.PathUnescape(moved.RawPath) // both parts were escaped by package url
	}
	if e.url.RawQuery == "" && from.url.RawQuery == "" {
		return &moved
	}
	own, others := e.url.Query(), from.url.Query()
	pairs := slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(pair string) bool {
		name := parameterName(pair)
		return pair == "" || own.Has(name) || others.Has(name)
	})
	moved.RawQuery = strings.Join(pairs, "&")
	return &moved
}

// move sends a copy of a request, which is under the first endpoint's URL, to this one.
func (e *endpoint) move(req *http.Request, first *endpoint) *http.Request {
	moved := req.WithContext(req.Context())
	moved.URL = e.translate(req.URL, first)
	if own := e.url.RawQuery; own != "" {
		moved.URL.RawQuery = strings.TrimPrefix(moved.URL.RawQuery+"&"+own, "&")
	}
	if req.Host == req.URL.Host {
		moved.Host = ""
	}
	return moved
}

// The names that APIs give to credentials in a query, in lower case and with no hyphen or underscore.
var (
	secretNames   = []string{"key", "sig", "auth", "appid", "jwt", "pass", "pwd"}
	secretEndings = []string{
		"apikey", "accesskey", "appkey", "authkey", "subscriptionkey", "secretkey", "privatekey", "licensekey", "userkey", "clientkey", "consumerkey", "sessionkey",
		"token", "secret", "signature", "password", "passwd", "authorization", "credential", "credentials", "sessionid",
	}
	separators = strings.NewReplacer("-", "", "_", "")
)

// wouldSeeSecret reports whether a URL under the first endpoint's would bring this one, which is no replica, what looks like a credential.
func (e *endpoint) wouldSeeSecret(u *url.URL, first *endpoint) bool {
	if e.family == 0 || u.RawQuery == "" {
		return false
	}
	for pair := range strings.SplitSeq(e.translate(u, first).RawQuery, "&") {
		name := strings.ToLower(separators.Replace(parameterName(pair)))
		if slices.Contains(secretNames, name) || anyOf(name, secretEndings, strings.HasSuffix) {
			return true
		}
	}
	return false
}

func parameterName(pair string) string {
	name, _, _ := strings.Cut(pair, "=")
	name, _ = url.QueryUnescape(name)
	return name
}

// dress returns a copy of a request with the headers that this endpoint may see, and the given ones of its own.
func (e *endpoint) dress(req *http.Request, own http.Header) *http.Request {
	if e.family == 0 && len(own) == 0 {
		return req
	}
	dressed := req.WithContext(req.Context())
	dressed.Header = e.headerFor(req.Header, own)
	if e.family != 0 {
		dressed.Host, dressed.Trailer = "", nil
	}
	if host := own["Host"]; len(host) > 0 { // which net/http ignores in a header
		dressed.Host = host[0]
	}
	return dressed
}

// aboutContent are the headers that say what a request holds, and what it wants back. They are all that an
// endpoint gets of the caller's, unless it is a replica.
var aboutContent = []string{
	"Content-Type", "Content-Encoding", "Content-Language", "Content-Range", "Content-Disposition", "Content-Digest", "Content-Md5",
	"Accept", "Accept-Encoding", "Accept-Language", "Range", "If-Range", "If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since",
	"Connection", "Upgrade", "Sec-Websocket-Key", "Sec-Websocket-Version", "Sec-Websocket-Extensions",
}

func (e *endpoint) headerFor(callers, own http.Header) http.Header {
	header := make(http.Header, len(callers)+len(own))
	for spelling, values := range callers {
		name := http.CanonicalHeaderKey(spelling)
		if _, replaced := own[name]; !replaced && (e.family == 0 || slices.Contains(aboutContent, name)) {
			header[spelling] = values
		}
	}
	for name, values := range own {
		header[name] = slices.Clip(values)
	}
	return header
}

// A stop is in the context of a request that was sent to any endpoint but the first.
type stop struct {
	at, first *endpoint
	named     *endpoint // the one that its answer's Location means, although that is spelt as the first's; or nil
}

type stopKey struct{}

// stopOf returns nil unless a response came from such a request.
func stopOf(resp *http.Response) *stop {
	if resp == nil || resp.Request == nil {
		return nil
	}
	s, _ := resp.Request.Context().Value(stopKey{}).(*stop)
	return s
}

// askedOf returns the URL that a response's request had for its caller, if a replica took it, and otherwise its own.
func askedOf(resp *http.Response) *url.URL {
	if s := stopOf(resp); s != nil && s.at.family == 0 {
		return s.first.url
	}
	return resp.Request.URL
}
