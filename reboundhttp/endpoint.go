package reboundhttp

import (
	"errors"
	"net/http"
	"net/url"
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
}

// An endpoint is an Endpoint that has been checked.
type endpoint struct {
	url    *url.URL
	path   string // escaped, with no slash at its end
	header http.Header
	name   string // of its state
	family int32  // zero for the first and its replicas, and otherwise its own
}

func newEndpoint(given Endpoint) (*endpoint, error) {
	u, err := url.Parse(given.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("must start with http:// or https:// and a host") // it is not quoted, since it may hold a secret
	}
	e := &endpoint{url: u, path: strings.TrimRight(u.EscapedPath(), "/"), header: http.Header{}, name: originKey(u)}
	if password, _ := u.User.Password(); u.User != nil {
		(&http.Request{Header: e.header}).SetBasicAuth(u.User.Username(), password)
	}
	for name, values := range given.Header {
		e.header[http.CanonicalHeaderKey(name)] = slices.Clone(values)
	}
	return e, nil
}

func (e *endpoint) hasOrigin(u *url.URL) bool {
	return u.Scheme == e.url.Scheme && (u.Host == e.url.Host || originKey(u) == originKey(e.url))
}

// covers reports whether a URL lies under the endpoint's. One with a segment .. might not at the server.
func (e *endpoint) covers(u *url.URL) bool {
	rest, under := strings.CutPrefix(u.EscapedPath(), e.path)
	return under && (rest == "" || rest[0] == '/') && u.Opaque == "" && e.hasOrigin(u) && !strings.Contains(u.Path+"/", "/../")
}

// translate returns the URL at this endpoint for one that another covers. The other's own parameters stay behind.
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
		name, _, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		return pair == "" || own.Has(name) || others.Has(name)
	})
	if e.url.RawQuery != "" {
		pairs = append(pairs, e.url.RawQuery)
	}
	moved.RawQuery = strings.Join(pairs, "&")
	return &moved
}

// aboutContent are the headers that say what a request holds, and what it wants back. They are all that an
// endpoint gets of the caller's, unless it is a replica.
var aboutContent = []string{
	"Content-Type", "Content-Encoding", "Content-Language", "Content-Range", "Content-Disposition", "Content-Digest", "Content-Md5",
	"Accept", "Accept-Encoding", "Accept-Language", "Range", "If-Range", "If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since",
	"Connection", "Upgrade", "Sec-Websocket-Key", "Sec-Websocket-Version", "Sec-Websocket-Extensions",
}

// headerFor returns the header of a request to this endpoint, which is then to have the given one too.
func (e *endpoint) headerFor(callers, own http.Header) http.Header {
	if e.family == 0 && len(own) == 0 {
		return callers
	}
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
