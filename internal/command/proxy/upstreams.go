package proxy

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// An upstream is one replica.
type upstream struct {
	*url.URL
	base    string // its path, escaped, with no slash at the end
	address string // host:port, in lower case
}

type upstreams []upstream

func parseUpstreams(given []string) (upstreams, error) {
	if len(given) == 0 {
		return nil, errors.New("give the service's URL with --upstream, once for each replica")
	}
	var all upstreams
	for i, text := range given {
		u, err := url.Parse(text)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || !validPort(u.Port()) {
			// It is not quoted, since it may hold a password.
			return nil, fmt.Errorf("--upstream %d of %d: write http:// or https://, a host, and perhaps a port and a path, as in http://127.0.0.1:8080", i+1, len(given))
		}
		if climbs(u.Path) {
			return nil, fmt.Errorf("--upstream %d of %d: its path must not have .. as a segment", i+1, len(given))
		}
		all = append(all, upstream{u, strings.TrimRight(u.EscapedPath(), "/"), addressOf(u)})
	}
	return all, nil
}

func validPort(port string) bool {
	n, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil && n > 0
}

func addressOf(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}

// objection returns the status and the reason for a request that is not to be forwarded, or zero.
func (all upstreams) objection(req *http.Request) (code int, problem string) {
	switch path := req.URL.Path; {
	case req.Method == http.MethodConnect:
		return http.StatusNotImplemented, "this proxy opens no tunnels; send it the request itself"
	case req.URL.Opaque != "" || path != "" && path[0] != '/':
		return http.StatusBadRequest, "the path must start with /"
	case climbs(path) && slices.ContainsFunc(all, func(u upstream) bool { return u.base != "" }):
		return http.StatusBadRequest, "the path must not have .. as a segment"
	}
	return 0, ""
}

// climbs reports whether some server could take a segment of an unescaped path for "..". Servers on Windows
// also split at a backslash, servlet containers drop what follows a semicolon, and a second proxy may unescape once more.
func climbs(path string) bool {
	if !strings.Contains(path, "..") && !strings.Contains(path, "%") {
		return false
	}
	for segment := range strings.FieldsFuncSeq(escapedAgain.Replace(strings.ToLower(path)), func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); strings.TrimRight(name, " \t\x00") == ".." {
			return true
		}
	}
	return false
}

var escapedAgain = strings.NewReplacer("%2e", ".", "%2f", "/", "%5c", "/")

// loopsTo reports whether an upstream is plainly the given listener itself.
func (all upstreams) loopsTo(own *net.TCPAddr) bool {
	return slices.ContainsFunc(all, func(u upstream) bool {
		host, port, _ := net.SplitHostPort(u.address)
		ip := net.ParseIP(host)
		if host == "localhost" {
			ip = net.IPv4(127, 0, 0, 1)
		}
		return port == strconv.Itoa(own.Port) && (ip.Equal(own.IP) || ip.IsLoopback() && own.IP.IsUnspecified())
	})
}
