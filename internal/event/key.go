package event

import (
	"iter"
	"slices"
	"strconv"
	"strings"
)

// A Key is the path of keys that For has given a policy. A key may be a secret,
// so a Key prints as a hash, and only Path reveals it.
type Key struct {
	parent string // the path above, or empty for the policy itself
	name   string
}

// hashed starts the parent of an abridged Key, and is followed by the hash of the whole one.
const hashed, hashLength = "#", 8

// Child returns the key with the given name beneath k.
func Child(k Key, name string) Key { return Key{PathOf(k), name} }

// Last returns a key's own name, and whether it lies right beneath the policy itself.
func Last(k Key) (name string, topLevel bool) { return k.name, k.parent == "/" }

// PathOf spells a key so that the keys beneath it, and no others, start with it.
func PathOf(k Key) string {
	if k.parent == "" {
		return "/"
	}
	return Extend(k.parent, k.name)
}

// Extend returns the path of the key with the given name beneath another path.
func Extend(path, name string) string {
	extended := append(make([]byte, 0, 64), path...)
	for _, c := range []byte(name) {
		switch c {
		case '%':
			extended = append(extended, "%p"...)
		case '/':
			extended = append(extended, "%s"...)
		default:
			extended = append(extended, c)
		}
	}
	return string(append(extended, '/'))
}

// Abridged returns a copy of a key whose names are cut to a length, and that prints the same.
// It shares no memory with k, whose names may be slices of something large.
func Abridged(k Key, length int) Key {
	var short Key
	for name := range Names(k) {
		if len(name) > length {
			name = name[:length] + "…"
		}
		short = Child(short, strings.Clone(name))
	}
	if short != k {
		short.parent = hashed + k.String() + short.parent
	}
	return short
}

// Path returns the keys as they were given to For, outermost first.
func (k Key) Path() []string { return slices.Collect(Names(k)) }

// Names yields what Path returns.
func Names(k Key) iter.Seq[string] {
	return func(yield func(string) bool) {
		_, above, found := strings.Cut(k.parent, "/")
		if found && yieldNames(above, yield) {
			yield(k.name)
		}
	}
}

func yieldNames(path string, yield func(string) bool) bool {
	for path != "" {
		var name string
		name, path, _ = strings.Cut(path, "/")
		if !yield(strings.ReplaceAll(strings.ReplaceAll(name, "%s", "/"), "%p", "%")) {
			return false
		}
	}
	return true
}

// KeyAt undoes PathOf.
func KeyAt(path string) (k Key) {
	yieldNames(path[1:], func(name string) bool {
		k = Child(k, name)
		return true
	})
	return k
}

// IsRoot reports whether a key is the policy's own.
func IsRoot(k Key) bool { return k.parent == "" }

// String returns eight hex digits that tell keys apart in a log, and are too few
// to give back a token. For the policy itself it is empty.
func (k Key) String() string {
	if k.parent == "" {
		return ""
	}
	if rest, abridged := strings.CutPrefix(k.parent, hashed); abridged {
		return rest[:hashLength]
	}
	hash := uint64(14695981039346656037) // FNV-1a
	for _, b := range []byte(PathOf(k)) {
		hash = (hash ^ uint64(b)) * 1099511628211
	}
	return strconv.FormatUint(1<<32|uint64(uint32(hash^hash>>32)), 16)[1:]
}

// GoString keeps the key out of %#v.
func (k Key) GoString() string { return "rebound.Key(" + k.String() + ")" }

// MarshalText gives the hash, as String does.
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }
