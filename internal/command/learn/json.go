package learn

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

const (
	// maxDepth is how many objects deep a field may be.
	maxDepth = 4
	// maxBeforeFirstCall is how many objects may pass before one is a call.
	maxBeforeFirstCall = 10_000
)

// occasionalFields are those that rebound proxy and Caddy leave out of some lines.
var occasionalFields = []path{{"first_status"}, {"first_duration_ms"}, {"injected"}, {"resp_headers", "Retry-After"}}

type object map[string]json.RawMessage

// A path leads to a field through the objects that hold it.
type path []string

// paths lists an object's fields, and those of the objects in it.
func (o object) paths(above path) (all []path) {
	for _, key := range slices.Sorted(maps.Keys(o)) {
		p := append(slices.Clip(above), key)
		if inner := o.inner(key); inner != nil && len(p) < maxDepth {
			all = append(all, inner.paths(p)...)
		} else {
			all = append(all, p)
		}
	}
	return all
}

func (o object) inner(key string) (inner object) {
	if raw := o[key]; len(raw) > 0 && raw[0] == '{' {
		_ = json.Unmarshal(raw, &inner) // it was checked with the whole
	}
	return inner
}

func (o object) text(p path) string {
	for ; len(p) > 1; p = p[1:] {
		o = o.inner(p[0])
	}
	return textOf(o[p[0]])
}

// textOf returns a value, or the first in a list. It is empty if there is none.
func textOf(raw json.RawMessage) string {
	var list []json.RawMessage
	if bytes.HasPrefix(raw, []byte("[")) && json.Unmarshal(raw, &list) == nil && len(list) > 0 {
		raw = list[0]
	}
	switch {
	case len(raw) == 0, string(raw) == "null":
		return ""
	case raw[0] != '"':
		return string(raw)
	case bytes.IndexByte(raw, '\\') < 0:
		return strings.TrimSpace(string(raw[1 : len(raw)-1]))
	}
	var text string
	_ = json.Unmarshal(raw, &text) // it was checked with the whole
	return strings.TrimSpace(text)
}

// An objectReader takes its layout from the first object that is a call.
type objectReader struct {
	*collector
	paths   [roles]path
	nearest int   // the most roles that an object before that had
	missing error // and what it lacked
}

func (r *objectReader) addObject(at place, o object) error {
	if r.layout == nil && !r.adopt(at, o) {
		if r.others.add(at); r.others.count > maxBeforeFirstCall {
			return fatal{r.finish()}
		}
		return nil
	}
	var values row
	for role, p := range r.paths {
		if p != nil && (role != int(retryAfterRole) || values[statusRole] == "429") { // headers are slow to decode
			values[role] = o.text(p)
		}
	}
	if values[durationRole]+values[endRole] == "" && values[statusRole] == "" || r.layout.caddy && !isCaddyAccess(values[loggerRole]) {
		r.others.add(at)
		return nil
	}
	return r.add(&values)
}

// isCaddyAccess tells a call's line from the one that Caddy's error log adds for the same call.
func isCaddyAccess(logger string) bool { return strings.HasPrefix(logger, "http.log.access") }

func (r *objectReader) adopt(at place, o object) bool {
	paths := append(o.paths(nil), occasionalFields...)
	names := make([]string, len(paths))
	for i, p := range paths {
		names[i] = strings.Join(p, ".")
	}
	l, err := newLayout(names, &r.opts, false)
	if err != nil {
		if r.missing == nil || l.found() > r.nearest {
			r.nearest, r.missing = l.found(), at.wrap(err)
		}
		return false
	}
	for role, i := range l.index {
		if i >= 0 {
			r.paths[role] = paths[i]
		}
	}
	// Caddy writes seconds unless it is set to write milliseconds or nanoseconds, and those are whole.
	if l.caddy && strings.ContainsAny(o.text(r.paths[durationRole]), ".e") {
		l.unit = cmp.Or(l.unit, "s")
	}
	r.layout = l
	return true
}

func (r *objectReader) finish() error {
	if r.layout == nil {
		return r.missing
	}
	return nil
}

// readLines reads an object from each line. Text may come before it, as docker and kubectl put there.
func (c *collector) readLines(in *input) error {
	r, o := &objectReader{collector: c}, object{}
	lines := bufio.NewScanner(in)
	lines.Buffer(make([]byte, readAhead), maxLine+1)
	at := line(1)
	for in.allow(maxLine, errLongLine); lines.Scan(); at.number++ {
		in.allow(maxLine, errLongLine)
		text := bytes.TrimSpace(lines.Bytes())
		if len(text) == 0 {
			continue
		}
		if text[0] != '{' && !jsonLine().Match(text) {
			c.others.add(at)
			continue
		}
		clear(o)
		start := bytes.IndexByte(text, '{')
		err := json.Unmarshal(text[start:], &o)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("its JSON is broken at byte %d", int64(start)+syntax.Offset)
		} else {
			err = r.addObject(at, o)
		}
		if err := c.judge(at, err, in.inLastLine()); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return at.wrap(errLongLine)
	}
	if lines.Err() != nil {
		return at.wrap(lines.Err())
	}
	return r.finish()
}

// readObjects reads objects that are in a list, or spread over lines as jq prints them.
func (c *collector) readObjects(in *input, list bool) error {
	r, d := &objectReader{collector: c}, json.NewDecoder(in)
	if in.allow(maxLine, errLongLine); list {
		_, _ = d.Token() // the bracket that was seen
	}
	err := eachEntry(c, d, func() { in.allow(maxLine, errLongLine) }, func(at place, o *object) error { return r.addObject(at, *o) })
	if err != nil {
		return err
	}
	return r.finish()
}

// eachEntry decodes values one at a time, until their list or the text ends.
func eachEntry[T any](c *collector, d *json.Decoder, begin func(), add func(place, *T) error) error {
	for at := (place{"entry", 1}); ; at.number++ {
		if begin(); !d.More() {
			if _, err := d.Token(); err != nil && !errors.Is(err, io.EOF) {
				return at.wrap(jsonError(d, err))
			}
			return nil
		}
		var entry T
		err := d.Decode(&entry)
		switch _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); {
		case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
			c.cutShort = true
			return nil
		case mistyped:
			err = errors.New("it is not the record of a call, or has a value of the wrong type")
		case err != nil:
			return at.wrap(jsonError(d, err))
		default:
			err = add(at, &entry)
		}
		if err := c.judge(at, err, false); err != nil {
			return err
		}
	}
}

// jsonError takes the place of an error that would quote the log.
func jsonError(d *json.Decoder, err error) error {
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("the JSON is broken after byte %d", d.InputOffset())
	}
	return err
}
