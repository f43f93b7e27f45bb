package rebound

import (
	"strconv"
	"strings"
)

// For returns the policy under a key: the same definition, with a breaker, limiter,
// bulkhead and budget of its own. It is a name and not a copy, so it is cheap, equal keys
// share their state, and Update on any of them changes them all. Keys form a
// path: p.For("eu").For("tenant-7") lies beneath p.For("eu").
//
// The state of an idle key may be forgotten to make room: see [WithMaxKeys]. Past
// that cap, new keys share one state and skip the breaker.
func (p *Policy) For(key string) *Policy {
	return &Policy{p.family, p.opts, p.key.child(key)}
}

// A Key is the path of keys that For has given a policy. A key may be a secret,
// so a Key prints as a hash, and only Path reveals it.
type Key struct {
	parent string // the path above, or empty for the policy itself
	name   string
}

func (k Key) child(name string) Key { return Key{k.path(), name} }

// path spells the key so that the keys beneath it, and no others, start with it.
func (k Key) path() string {
	if k.parent == "" {
		return "/"
	}
	return k.parent + strings.ReplaceAll(strings.ReplaceAll(k.name, "%", "%p"), "/", "%s") + "/"
}

// Path returns the keys as they were given to For, outermost first.
func (k Key) Path() []string {
	if k.parent == "" {
		return nil
	}
	names := strings.Split(k.parent[1:], "/")
	for i, name := range names {
		names[i] = strings.ReplaceAll(strings.ReplaceAll(name, "%s", "/"), "%p", "%")
	}
	names[len(names)-1] = k.name
	return names
}

// String returns eight hex digits that tell keys apart in a log, and are too few
// to give back a token. For the policy itself it is empty.
func (k Key) String() string {
	if k.parent == "" {
		return ""
	}
	hash := uint64(14695981039346656037) // FNV-1a
	for _, b := range []byte(k.path()) {
		hash = (hash ^ uint64(b)) * 1099511628211
	}
	return strconv.FormatUint(1<<32|uint64(uint32(hash^hash>>32)), 16)[1:]
}

// GoString keeps the key out of %#v.
func (k Key) GoString() string { return "rebound.Key(" + k.String() + ")" }

// MarshalText gives the hash, as String does.
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }
