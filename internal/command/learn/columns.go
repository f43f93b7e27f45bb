package learn

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A role is what a column says of a call.
type role int

const (
	timeRole role = iota
	durationRole
	statusRole
	dateRole // if the time has none
	endRole  // if there is no duration
	retryAfterRole
	attemptsRole
	firstStatusRole
	firstDurationRole
	injectedRole
	flagsRole  // Envoy's
	loggerRole // Caddy's
	roles
)

// A row is a record's text for each role.
type row [roles]string

// The usual names, folded, with the likeliest first.
var (
	startNames = strings.Fields("starttime start startedat started starteddatetime startutc starttimestamp begin begintime requeststart")
	endNames   = strings.Fields("endtime end endedat finishedat finished completedat endtimestamp")
	nginxTimes = strings.Fields("msec timeiso8601 timelocal") // it takes them as it writes the line
	usualNames = [roles][]string{
		timeRole:     slices.Concat(startNames, nginxTimes, strings.Fields("timestamp ts datetime time eventtime createdat when epoch unixtime t date"), endNames),
		durationRole: strings.Fields("duration latency elapsed elapsedtime responsetime requesttime requestduration timetaken took totaltime timetotal rt httprequestlatency eventduration"),
		statusRole: strings.Fields("status statuscode responsecode httpstatus httpstatuscode httpcode responsestatus responsestatuscode httpresponsestatuscode " +
			"httprequeststatus resstatuscode downstreamstatus scstatus grpccode code result outcome success succeeded ok"),
		dateRole: {"date", "day"}, endRole: endNames, retryAfterRole: {"retryafter", "respheadersretryafter"}, attemptsRole: {"attempts"},
		firstStatusRole: {"firststatus"}, firstDurationRole: {"firstduration"}, injectedRole: {"injected"}, flagsRole: {"responseflags"}, loggerRole: {"logger"},
	}
	roleFlags = []string{timeRole: "time", durationRole: "duration", statusRole: "status"}
)

// units has the microseconds in each.
var units = map[string]float64{
	"s": 1e6, "sec": 1e6, "secs": 1e6, "seconds": 1e6, "ms": 1e3, "msec": 1e3, "msecs": 1e3, "millis": 1e3, "milliseconds": 1e3,
	"us": 1, "µs": 1, "μs": 1, "usec": 1, "micros": 1, "microseconds": 1, "ns": 1e-3, "nanos": 1e-3, "nanoseconds": 1e-3,
}

// A column is a name, folded, and the unit that it ends with, if any.
type column struct {
	stem, unit string
}

// newColumn reads a name such as duration_ms, durationMs or "Duration (ms)".
func newColumn(name string) column {
	var spaced strings.Builder
	var last rune
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(last) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		last = r
	}
	parts := strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	var c column
	if n := len(parts) - 1; n > 0 && units[parts[n]] > 0 {
		c.unit, parts = parts[n], parts[:n]
	}
	if n := len(parts) - 1; n > 0 && (parts[n] == "in" || parts[n] == "utc" && parts[0] != "start") {
		parts = parts[:n]
	}
	c.stem = strings.Join(parts, "")
	return c
}

// A layout says where a log has each role, and what is known of its values.
type layout struct {
	index          [roles]int // among the names, or -1
	columns        [roles]column
	unit, timeUnit string // empty if they are not known
	timeIs         string
	caddy          bool
	table          bool // its columns have numbers
	width          int
}

func (l *layout) has(r role) bool { return l.index[r] >= 0 }

// describe names a column without quoting the log: by its number, or by our own name for it.
func (l *layout) describe(r role) string {
	switch c := l.columns[r]; {
	case l.table:
		return "column " + strconv.Itoa(l.index[r]+1)
	case slices.Contains(usualNames[r], c.stem):
		return "the field " + strings.TrimSuffix(c.stem+"_"+c.unit, "_")
	}
	return "the field that was named"
}

// newLayout finds the roles among a log's names. Even with an error, it returns those that it found.
func newLayout(names []string, opts *Options, table bool) (*layout, error) {
	l, columns := &layout{table: table, width: len(names)}, make([]column, len(names))
	for i, name := range names {
		columns[i] = newColumn(name)
	}
	given := [roles]string{timeRole: opts.Time, durationRole: opts.Duration, statusRole: opts.Status}
	for r := range roles {
		if l.index[r] = find(columns, usualNames[r], l.index[:r]); given[r] != "" {
			l.index[r] = findGiven(names, columns, given[r], table)
		}
		if l.has(r) {
			l.columns[r] = columns[l.index[r]]
		}
	}
	l.settle(columns, opts)
	for r, flag := range roleFlags {
		switch r := role(r); {
		case l.has(r), r == statusRole && opts.Status == "none":
		case given[r] != "":
			return l, fmt.Errorf("nothing is named %q, which --%s asks for", given[r], flag)
		case r == statusRole:
			return l, fmt.Errorf("nothing has a usual name for the status; give its name with --status, or --status none if every call succeeded")
		case r == timeRole || !l.has(endRole):
			return l, fmt.Errorf("nothing has a usual name for the %s; give its name with --%[1]s", flag)
		}
	}
	return l, nil
}

func find(columns []column, stems []string, taken []int) int {
	for _, stem := range stems {
		for i, c := range columns {
			if c.stem == stem && !slices.Contains(taken, i) {
				return i
			}
		}
	}
	return -1
}

func findGiven(names []string, columns []column, given string, table bool) int {
	if at := slices.Index(names, given); at >= 0 && !isNumber(given) {
		return at
	}
	if number, err := strconv.Atoi(given); err == nil && table {
		if number < 1 || number > len(names) {
			return -1
		}
		return number - 1
	}
	return slices.Index(columns, newColumn(given))
}

// settle works out the units, and whether the time is a call's start, from the flags, the names and who wrote the log.
func (l *layout) settle(columns []column, opts *Options) {
	hasAny := func(stems string) bool { return find(columns, strings.Fields(stems), nil) >= 0 }
	when, duration := l.columns[timeRole].stem, l.columns[durationRole].stem
	l.caddy = hasAny("logger") && hasAny("requesturi requestproto respheaders") && duration == "duration"
	switch {
	case duration == "duration" && hasAny("responseflags upstreamcluster upstreamhost") && hasAny("responsecode"):
		l.unit = "ms" // Envoy's %DURATION%
	case duration == "requesttime" && hasAny("bodybytessent remoteaddr upstreamresponsetime timelocal timeiso8601"):
		l.unit = "s" // nginx's $request_time
	}
	switch {
	case slices.Contains(startNames, when), when == "time" && l.has(attemptsRole):
		l.timeIs = "start"
	case l.caddy, slices.Contains(endNames, when), slices.Contains(nginxTimes, when):
		l.timeIs = "end"
	}
	l.unit = cmp.Or(opts.Unit, l.columns[durationRole].unit, l.unit)
	l.timeUnit = cmp.Or(opts.TimeUnit, l.columns[timeRole].unit)
	l.timeIs = cmp.Or(opts.TimeIs, l.timeIs)
}

// found counts the roles that every log needs.
func (l *layout) found() (n int) {
	for r := range roleFlags {
		if l.has(role(r)) {
			n++
		}
	}
	return n
}
