package route

import "strings"

// A Table holds a value for each of some patterns, of which no two conflict. The zero value is empty.
type Table[V any] struct {
	hosts map[string]*tree[V]
	other tree[V] // for the patterns that name no host
}

// A tree branches on the method, and then on each segment.
type tree[V any] struct {
	literals  map[string]*tree[V]
	one, rest *tree[V]
	value     V
	ends      bool // some pattern ends here
}

// Add puts in a pattern.
func (t *Table[V]) Add(p *Pattern, value V) {
	at := &t.other
	if p.host != "" {
		at = branch(&t.hosts, p.host)
	}
	at = branch(&at.literals, p.method)
	for _, s := range p.segments {
		switch s.form {
		case literal:
			at = branch(&at.literals, s.text)
		case one:
			at = grow(&at.one)
		case rest:
			at = grow(&at.rest)
		}
	}
	at.value, at.ends = value, true
}

func branch[V any](branches *map[string]*tree[V], name string) *tree[V] {
	if *branches == nil {
		*branches = map[string]*tree[V]{}
	}
	next := (*branches)[name]
	(*branches)[name] = grow(&next)
	return next
}

func grow[V any](at **tree[V]) *tree[V] {
	if *at == nil {
		*at = &tree[V]{}
	}
	return *at
}

// Match returns the value of the most specific pattern that matches a request, or the zero value. The path is
// escaped. A pattern whose host has no port matches every port. As in ServeMux, /orders/ also stands for /orders.
func (t *Table[V]) Match(method, host, path string) (value V) {
	path = clean(path)
	found := t.match(method, host, path, false)
	if !found.exact && !strings.HasSuffix(path, "/") {
		if slashed := t.match(method, host, path, true); slashed.exact {
			found = slashed
		}
	}
	if found.tree != nil {
		value = found.value
	}
	return value
}

// A hit is where a pattern ends. It is exact unless a wildcard has taken the rest of the path.
type hit[V any] struct {
	*tree[V]
	exact bool
}

// match takes the path to end in a slash if slashed is set.
func (t *Table[V]) match(method, host, path string, slashed bool) hit[V] {
	if t.hosts != nil {
		host = strings.ToLower(host)
		for _, name := range [...]string{host, withoutPort(host)} {
			if found := t.hosts[name].matchMethod(method, path, slashed); found.tree != nil {
				return found
			}
		}
	}
	return t.other.matchMethod(method, path, slashed)
}

func withoutPort(host string) string {
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		return host[:colon]
	}
	return host
}

func (t *tree[V]) matchMethod(method, path string, slashed bool) (found hit[V]) {
	if t == nil {
		return found
	}
	found = t.literals[method].matchPath(path, slashed)
	if found.tree == nil && method == "HEAD" {
		found = t.literals["GET"].matchPath(path, slashed)
	}
	if found.tree == nil {
		found = t.literals[""].matchPath(path, slashed)
	}
	return found
}

// matchPath is given what is left of the path, which is empty or starts with a slash.
func (t *tree[V]) matchPath(path string, slashed bool) (found hit[V]) {
	switch {
	case t == nil:
		return found
	case path == "" && slashed:
		path, slashed = "/", false
	case path == "" && t.ends:
		return hit[V]{t, true}
	case path == "":
		return found
	}
	part, _, _ := strings.Cut(path[1:], "/")
	after := path[1+len(part):]
	found = t.literals[unescape(part)].matchPath(after, slashed)
	if found.tree == nil && part != "" {
		found = t.one.matchPath(after, slashed)
	}
	if found.tree == nil && t.rest != nil {
		found = hit[V]{t.rest, path == "/"}
	}
	return found
}
