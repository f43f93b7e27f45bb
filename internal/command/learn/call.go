package learn

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A call is what the service did with a request. Its times are in microseconds.
type call struct {
	stamp      int64 // as the log has it
	start      int64
	duration   int64
	outcome    outcome
	retryAfter int // seconds, of a throttled call that says
}

type outcome int

const (
	answered   outcome = iota // well, or with a refusal that is the caller's fault, such as 404
	failed                    // with an error of its own
	unanswered                // no answer came, or only a gateway's
	abandoned                 // the caller left
	throttled
	unseen // it is part of the load, but says nothing of the service
	outcomes
)

// outcomeWords has the words that logs use, and the names of gRPC's codes.
var outcomeWords = func() map[string]outcome {
	all := map[string]outcome{"": unanswered, "-": unanswered}
	for o, names := range [outcomes]string{
		answered:   "ok success succeeded successful pass passed notfound invalidargument alreadyexists permissiondenied unauthenticated failedprecondition outofrange",
		failed:     "error err fail failed failure ko internal unknown unavailable dataloss aborted unimplemented",
		unanswered: "timeout timedout deadlineexceeded refused reset null na",
		abandoned:  "canceled cancelled",
		throttled:  "throttled ratelimited resourceexhausted",
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = outcome(o)
		}
	}
	return all
}()

func readStatus(text string, l *layout) (outcome, error) {
	code, err := strconv.Atoi(text[:len(text)-len(strings.TrimLeft(text, digits))])
	switch {
	case err != nil:
		return readStatusWord(text, l)
	case code == 0 && l.caddy:
		return answered, nil // no handler wrote a status, so Go sent 200
	case code <= 1 && l.saysSuccess():
		return readStatusWord(strconv.FormatBool(code == 1), l)
	case code == 0, code == 408, code == 502, code == 504:
		return unanswered, nil
	case code < 100 || code > 599:
		return 0, errStatus
	case code == 101:
		return unseen, nil // its duration is that of the connection
	case code == 429:
		return throttled, nil
	case code == 499:
		return abandoned, nil
	case code >= 500:
		return failed, nil
	}
	return answered, nil
}

var errStatus = errors.New("is neither an HTTP status nor a word such as ok, error or timeout")

func readStatusWord(text string, l *layout) (outcome, error) {
	word := newColumn(text).stem
	if l.saysSuccess() {
		word = cmp.Or(map[string]string{"true": "ok", "yes": "ok", "false": "error", "no": "error"}[word], word)
	}
	if o, ok := outcomeWords[word]; ok {
		return o, nil
	}
	return 0, errStatus
}

// saysSuccess reports whether the status is a column of true and false, in which true is good.
func (l *layout) saysSuccess() bool {
	stem := l.columns[statusRole].stem
	return stem == "success" || stem == "succeeded" || stem == "ok"
}

// blame says which value an error is about.
func (l *layout) blame(r role, what string, err error) error {
	blamed := fmt.Errorf("the %s in %s %w", what, l.describe(r), err)
	if _, ok := errors.AsType[fatal](err); ok {
		return fatal{blamed}
	}
	return blamed
}

// call reads a row.
func (s *spelling) call(r *row, l *layout) (c call, err error) {
	when := r[timeRole]
	if l.has(dateRole) && isClock(when) {
		when = r[dateRole] + " " + when
	}
	if c.stamp, err = s.time(when, l.timeUnit); err != nil {
		return c, l.blame(timeRole, "time", err)
	}
	if l.has(statusRole) {
		if c.outcome, err = readStatus(r[statusRole], l); err != nil {
			return c, l.blame(statusRole, "status", err)
		}
	}
	if c.duration, err = s.length(r, l, c); err != nil {
		return c, err
	}
	if c.start = c.stamp; l.timeIs == "end" {
		c.start -= c.duration
	}
	if c.outcome == throttled {
		seconds, _ := strconv.Atoi(r[retryAfterRole])
		c.retryAfter = min(max(seconds, 0), 86400)
	}
	c.outcome = envoyOutcome(r[flagsRole], c.outcome)
	return s.firstAttempt(r, l, c)
}

// length returns how long a call took. One that failed need not say.
func (s *spelling) length(r *row, l *layout, c call) (int64, error) {
	if !l.has(durationRole) {
		end, err := s.time(r[endRole], cmp.Or(l.columns[endRole].unit, l.timeUnit))
		if err == nil && end < c.stamp {
			err = errors.New("is before the start")
		}
		if err != nil {
			return 0, l.blame(endRole, "end", err)
		}
		return min(end-c.stamp, maxDuration), nil
	}
	if text := r[durationRole]; c.outcome != answered && (text == "" || text == "-") {
		return 0, nil
	}
	d, err := s.duration(r[durationRole], l.unit)
	if err != nil {
		return 0, l.blame(durationRole, "duration", err)
	}
	return d, nil
}

// envoyOutcome corrects the status of an answer that Envoy made up, going by its response flags.
func envoyOutcome(flags string, o outcome) outcome {
	for flag := range strings.SplitSeq(flags, ",") {
		switch {
		case flag == "FI", flag == "UO", flag == "NR": // an injected fault, its own breaker, no route
			return unseen
		case o == answered:
		case flag == "DC":
			return abandoned
		case flag == "UF", flag == "UH", flag == "UC", flag == "UR", flag == "UT":
			return unanswered
		}
	}
	return o
}

// firstAttempt puts what the service did in the place of what a policy made of it.
func (s *spelling) firstAttempt(r *row, l *layout, c call) (call, error) {
	attempts, err := strconv.Atoi(r[attemptsRole])
	switch counted := err == nil; {
	case r[injectedRole] == "true", counted && attempts == 0:
		c.outcome = unseen
	case r[firstStatusRole] != "":
		whole := c
		if c.outcome, err = readStatus(r[firstStatusRole], l); err != nil {
			return c, l.blame(firstStatusRole, "status", err)
		}
		if c.duration, err = s.duration(r[firstDurationRole], cmp.Or(l.columns[firstDurationRole].unit, l.unit)); err != nil {
			return c, l.blame(firstDurationRole, "duration", err)
		}
		// An attempt that lasts as long as a call which has not failed was ended by a hedge, or by the caller.
		if c.outcome == unanswered && whole.duration-c.duration < 1000 && (whole.outcome == answered || whole.outcome == abandoned) {
			c.outcome = abandoned
		}
	case attempts > 1 && c.outcome == answered:
		c.outcome, c.duration = failed, 0
	}
	return c, nil
}
