// Package route matches requests to patterns in the syntax of net/http's ServeMux, and by its rules. It does
// not use ServeMux, since every program that reads profiles, and the studio's WebAssembly, would then link net/http.
package route

import (
	"errors"
	"net/url"
	"path"
	"strings"
)

// A Pattern is [METHOD ][HOST]/[PATH].
type Pattern struct {
	Text string

	method, host string
	segments     []segment
}

// A segment is part of a path between slashes. A path that ends in a slash has a last one that is empty.
type segment struct {
	form form
	text string // of a literal, unescaped
}

type form uint8

const (
	literal form = iota // also {$}, which is an empty one
	one                 // {name}: any that is not empty
	rest                // {name...}, or a final slash: all the others, of which there is at least one
)

// MaxLength is the most bytes in a pattern.
const MaxLength = 2000

// Parse reads a pattern. Beyond ServeMux's rules, it refuses what would be valid there but could not have been meant.
func Parse(text string) (*Pattern, error) {
	p, fields := &Pattern{Text: text}, strings.Fields(text)
	switch {
	case len(text) > MaxLength:
		return nil, errors.New("is longer than 2,000 bytes")
	case len(fields) == 2:
		p.method = fields[0]
	case len(fields) != 1:
		return nil, errors.New("must be one path, perhaps after a method, as in GET /orders/; put several in a list")
	}
	target := fields[len(fields)-1]
	slash := strings.IndexByte(target, '/')
	switch {
	case strings.Trim(p.method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_") != "":
		return nil, errors.New("must start with one method in capitals, or with none; put several patterns in a list")
	case strings.Contains(target, "://"):
		return nil, errors.New("has a scheme; start it with the host or the path")
	case slash < 0:
		return nil, errors.New("has no path; end it with / to match every path")
	case strings.ContainsAny(target, "?#"):
		return nil, errors.New("has a query or a fragment, which are not matched; remove it")
	}
	p.host = target[:slash]
	if p.host != strings.ToLower(p.host) || strings.ContainsAny(p.host, "{}*") {
		return nil, errors.New("starts with a host, which must be in lower case and have no wildcard; a path or a gRPC method starts with /")
	}
	return p, p.readPath(target[slash:])
}

func (p *Pattern) readPath(text string) error {
	if text != clean(text) {
		return errors.New("has //, . or .. in its path, and so could never match")
	}
	parts := strings.Split(text[1:], "/")
	for i, part := range parts {
		name, opens := strings.CutPrefix(part, "{")
		name, closes := strings.CutSuffix(name, "}")
		wild, last := opens && closes && name != "", i == len(parts)-1
		next := segment{form: rest}
		switch {
		case strings.ContainsAny(name, "{}") || !wild && (opens || closes):
			return errors.New("has a wildcard that is not a whole segment; write it as in /orders/{id}")
		case strings.Trim(part, "*") == "" && part != "":
			return errors.New("has a *, which is no wildcard here; write {name} for one segment, or end with / for all beneath")
		case wild && !last && (name == "$" || strings.HasSuffix(name, "...")):
			return errors.New("has " + part + " before its end")
		case part == "" || wild && strings.HasSuffix(name, "..."):
		case wild && name == "$":
			next.form = literal
		case wild:
			next.form = one
		default:
			next = segment{literal, unescape(part)}
		}
		p.segments = append(p.segments, next)
	}
	return nil
}

func unescape(part string) string {
	if strings.IndexByte(part, '%') >= 0 {
		if plain, err := url.PathUnescape(part); err == nil {
			return plain
		}
	}
	return part
}

// clean removes what a server would redirect away from, and keeps a final slash.
func clean(text string) string {
	if !strings.HasPrefix(text, "/") {
		text = "/" + text
	}
	if !strings.Contains(text, "//") && !strings.Contains(text, "/.") {
		return text
	}
	cleaned := path.Clean(text)
	if cleaned != "/" && strings.HasSuffix(text, "/") {
		return cleaned + "/"
	}
	return cleaned
}

// A relation says which of two patterns match some request that the other does not.
type relation struct{ onlyFirst, onlySecond, disjoint bool }

// Conflict returns why two patterns cannot stand together, or "": they match some request, and neither is more specific.
func Conflict(a, b *Pattern) string {
	if a.host != b.host {
		return ""
	}
	r := relate(a, b)
	switch {
	case r.disjoint || r.onlyFirst != r.onlySecond:
		return ""
	case r.onlyFirst:
		return "some requests match both, and neither is more specific; give both a method, or make one narrower"
	}
	return "they match the same requests; remove one"
}

func relate(a, b *Pattern) (r relation) {
	covers := func(wide, narrow string) bool { return wide == "" || wide == "GET" && narrow == "HEAD" }
	if a.method != b.method {
		r.onlyFirst, r.onlySecond = covers(a.method, b.method), covers(b.method, a.method)
		r.disjoint = !r.onlyFirst && !r.onlySecond
	}
	for i := 0; !r.disjoint && i < min(len(a.segments), len(b.segments)); i++ {
		x, y := a.segments[i], b.segments[i]
		r.onlyFirst, r.onlySecond = r.onlyFirst || x.form > y.form, r.onlySecond || y.form > x.form
		switch {
		case x.form == rest || y.form == rest:
			return r
		case x.form == y.form:
			r.disjoint = x.text != y.text
		default: // {name} does not match the empty segment of {$}
			r.disjoint = x.text+y.text == ""
		}
	}
	r.disjoint = r.disjoint || len(a.segments) != len(b.segments)
	return r
}
