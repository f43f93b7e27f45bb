package learn

import (
	"encoding/json"
	"errors"
	"strings"
)

// A harEntry is a request in an HTTP Archive. The fields that begin with _ are Chromium's.
type harEntry struct {
	StartedDateTime string
	Time            json.RawMessage // in milliseconds
	FromCache       any             `json:"_fromCache"`
	Response        struct {
		Status  json.RawMessage // 0 if no answer came
		Error   string          `json:"_error"`
		Headers []struct {
			Name  string
			Value any
		}
	}
}

// reachedNobody reports whether the browser dealt with the request by itself, or had not finished it.
func (e *harEntry) reachedNobody() bool {
	cache, _ := e.FromCache.(string)
	return cache != "" || strings.Contains(e.Response.Error, "ERR_BLOCKED") || textOf(e.Time) == "" || textOf(e.Time) == "-1"
}

func (e *harEntry) row() *row {
	r := &row{timeRole: e.StartedDateTime, durationRole: textOf(e.Time), statusRole: textOf(e.Response.Status)}
	if strings.Contains(e.Response.Error, "ERR_ABORTED") && r[statusRole] == "0" {
		r[statusRole] = "cancelled"
	}
	for _, h := range e.Response.Headers {
		if strings.EqualFold(h.Name, "Retry-After") {
			r[retryAfterRole], _ = h.Value.(string)
		}
	}
	return r
}

// readHAR holds one entry at a time.
func (c *collector) readHAR(in *input) error {
	c.layout, _ = newLayout([]string{"startedDateTime", "duration_ms", "status"}, &Options{}, false)
	c.har = true
	d := json.NewDecoder(in)
	begin := func() { in.allow(maxEntry, errLongEntry) }
	begin()
	for _, key := range []string{"log", "entries"} {
		if err := enter(d, key); err != nil {
			return jsonError(d, err)
		}
	}
	if bracket, _ := d.Token(); bracket != json.Delim('[') {
		return errNoEntries
	}
	return eachEntry(c, d, begin, func(at place, e *harEntry) error {
		if e.reachedNobody() {
			c.others.add(at)
			return nil
		}
		return c.add(e.row())
	})
}

var errNoEntries = errors.New("it looks like a HAR file, but has no list at log.entries")

// enter goes into an object, as far as the value of a key.
func enter(d *json.Decoder, key string) error {
	if brace, _ := d.Token(); brace != json.Delim('{') {
		return errNoEntries
	}
	for d.More() {
		name, err := d.Token()
		if err != nil || name == key {
			return err
		}
		if err := d.Decode(new(json.RawMessage)); err != nil {
			return err
		}
	}
	return errNoEntries
}
