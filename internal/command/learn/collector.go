package learn

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rebound-go/rebound/internal/words"
)

// A collector puts a log's rows on a timeline.
//
// The order of a date and the decimal mark may not show until late in a log, which cannot be read twice. So
// there is a reading for each way that fits the rows so far, and a row that does not fit one rules it out.
type collector struct {
	opts          Options
	layout        *layout
	readings      []*reading
	pointMayGroup bool // 1.234 may be over a thousand, as it may in a table with semicolons

	har                bool
	cutShort           bool
	others, unreadable skipped
}

// A reading is a log as it is under one spelling.
type reading struct {
	spelling
	*timeline
}

// skipped counts the rows that are left out for one reason.
type skipped struct {
	count int
	first place
}

func (s *skipped) add(at place) {
	if s.count++; s.count == 1 {
		s.first = at
	}
}

// A fatal error is about the whole log, so no row is skipped for it.
type fatal struct{ error }

func newCollector(opts Options) *collector {
	first := &reading{spelling{order: opts.DateOrder, decimal: map[string]byte{"point": '.', "comma": ','}[opts.Decimal]}, newTimeline()}
	return &collector{opts: opts, readings: []*reading{first}}
}

// add gives a row to each reading. It is an error only if it fits none.
func (c *collector) add(r *row) (misfit error) {
	var ruledOut []*reading

	for i := 0; i < len(c.readings); {
		this := c.readings[i]
		call, err := this.call(r, c.layout)
		switch {
		case errors.Is(err, errNeedsOrder), errors.Is(err, errNeedsDecimal):
			c.fork(this, err)
			continue
		case err == nil:
			this.add(call)
		default:
			if ruledOut = append(ruledOut, this); misfit == nil {
				misfit = err
			}
		}
		i++
	}
	if len(ruledOut) == len(c.readings) {
		return misfit
	}
	c.readings = slices.DeleteFunc(c.readings, func(r *reading) bool { return slices.Contains(ruledOut, r) })
	return nil
}

// fork settles a reading's open question one way, and adds a reading for each other way.
func (c *collector) fork(r *reading, question error) {
	other := func(s spelling) { c.readings = append(c.readings, &reading{s, r.clone()}) }
	if s := r.spelling; errors.Is(question, errNeedsOrder) {
		for _, s.order = range []string{"mdy", "ymd"} {
			other(s)
		}
		r.order = "dmy"
		return
	}
	if s := r.spelling; c.pointMayGroup || errors.Is(question, errNeedsComma) {
		s.decimal = ','
		other(s)
	}
	r.decimal = '.'
}

// judge decides whether a row's error ends the reading.
func (c *collector) judge(at place, err error, unfinished bool) error {
	whole, isFatal := errors.AsType[fatal](err)
	_, placed := errors.AsType[*placedError](whole.error)
	switch {
	case err == nil:
	case placed:
		return whole.error
	case isFatal:
		return at.wrap(err)
	case unfinished && c.readings[0].calls > 0:
		c.cutShort = true
	case c.opts.SkipUnreadable:
		c.unreadable.add(at)
	default:
		return at.wrap(fmt.Errorf("%w (--skip-unreadable leaves out such rows)", err))
	}
	return nil
}

// timeline returns that of the one reading which is left, or asks which is right.
func (c *collector) timeline() (*timeline, error) {
	r := c.readings[0]
	for _, other := range c.readings[1:] {
		switch {
		case other.digest == r.digest:
		case other.order != r.order:
			return nil, fmt.Errorf("the dates in %s can be read in more than one order, as 01/02/2027 can; give --date-order %s or --date-order %s",
				c.layout.describe(timeRole), r.order, other.order)
		default:
			return nil, errors.New("its numbers can be read in two ways, as 1,234 and 1.234 can; give --decimal point or --decimal comma")
		}
	}
	switch {
	case r.calls == 0 && c.unreadable.count > 0:
		return nil, errors.New("no row can be read; leave out --skip-unreadable to see why")
	case r.calls < 2:
		return nil, fmt.Errorf("it has %s, and a rate takes at least two", words.Count(float64(r.calls), "call", "calls"))
	case r.firstStamp == r.lastStamp:
		return nil, fmt.Errorf("every call has the same time in %s, so there is no rate; the time of day may have been lost", c.layout.describe(timeRole))
	case r.answers.total() == 0:
		return nil, errors.New("no call succeeded, so it does not show the service when it is well; " +
			"take a longer log, or check the status, where 0 or nothing means that no answer came")
	}
	return r.timeline, nil
}

func (c *collector) notes() (notes []string) {
	if l := c.layout; !c.har {
		used := "the time is from " + l.describe(timeRole)
		if l.has(durationRole) {
			used += ", the duration from " + l.describe(durationRole)
		}
		if l.has(statusRole) {
			used += ", the status from " + l.describe(statusRole)
		}
		notes = append(notes, used)
	}
	leftOut := func(s skipped, one, many string) {
		if s.count > 0 {
			notes = append(notes, fmt.Sprintf("left out %s, from %s", words.Count(float64(s.count), one, many), s.first))
		}
	}
	leftOut(c.others, "record that is no call to the service", "records that are no calls to the service")
	leftOut(c.unreadable, "row that cannot be read", "rows that cannot be read")
	if c.cutShort {
		notes = append(notes, "the log is cut short, or its last row cannot be read; what comes before that was used")
	}
	return notes
}
