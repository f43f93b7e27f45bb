// Package check finds mistakes in a policy that is valid but will not do what its
// author wants.
package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
)

// The severities. An error is a policy that cannot do what it says, a warning
// one that is likely to hurt, and a note something that its reader should know.
const (
	Error   = "error"
	Warning = "warning"
	Note    = "note"
)

// A Rule is one kind of mistake. Its code never changes.
type Rule struct {
	Code, Severity, Summary string

	// check looks at one step. It is nil for the rules that only the parser enforces.
	check func(*site)
}

// Invalid is the code of a policy that cannot be read.
const Invalid = "invalid"

// Rules lists every rule.
var Rules = []Rule{
	{Invalid, Error, "The line or the profile cannot be read.", nil},
	{spec.ContradictoryKeys, Error, "Two keys contradict each other.", nil},
	{spec.BreakerNeverOpens, Error, "The breaker's window can never hold minCalls.", breakerStarved},
	{"unreachable-attempts", Error, "The waits alone pass the DEADLINE before the last attempt.", unreachableAttempts},
	{"timeout-exceeds-deadline", Error, "An attempt's time limit is longer than a DEADLINE.", timeoutExceedsDeadline},
	{"hedge-never-starts", Error, "A time limit ends the first attempt before a hedge is due.", hedgeNeverStarts},
	{"forever-without-wait", Error, "RETRY(forever) never waits.", foreverWithoutWait},
	{"forever-without-bound", Warning, "RETRY(forever), or one with resetAfter, has no DEADLINE.", foreverWithoutBound},
	{"no-time-to-retry", Warning, "An attempt that times out leaves no time for a retry.", noTimeToRetry},
	{"no-jitter", Warning, "Waits have no jitter.", noJitter},
	{"backoff-never-grows", Warning, "The wait is set to grow, but starts at zero or at maxWait.", backoffNeverGrows},
	{"nested-retries", Warning, "One RETRY inside another multiplies the attempts.", nestedRetries},
	{"retries-client-error", Warning, "A status such as 400, 401 or 404 is retried.", retriesClientError},
	{"repeats-writes", Warning, "methods lists a method that is not safe to repeat.", repeatsWrites},
	{"hedges-writes", Warning, "HEDGE's methods lists a write.", hedgesWrites},
	{"limit-outside-retry", Warning, "Retries or hedges escape a LIMIT that is outside them.", limitOutsideRetry},
	{"limit-outside-queue", Warning, "Calls pass a LIMIT, gather in a BULKHEAD's queue, and leave it together.", limitOutsideQueue},
	{"bulkhead-outside-retry", Warning, "A BULKHEAD slot is held through RETRY's waits.", bulkheadOutsideRetry},
	{"cannot-guard-server", Error, "With --server: a step such as RETRY or HEDGE cannot guard a server.", cannotGuardServer},
	{"limit-inside-bulkhead", Warning, "With --server: a client that waits for its LIMIT holds a slot of the BULKHEAD that all clients share.", limitInsideBulkhead},
	{"slow-call-unreachable", Warning, "Attempts time out before they count as slow.", slowCallUnreachable},
	{"injects-faults", Warning, "A FAULT fails or slows calls on purpose.", injectsFaults},
	{"breaker-forced", Warning, "force holds a breaker open or closed.", breakerForced},
	{"shadowed", Note, "A step only reports what it would do.", shadowed},
}

// A Finding is a mistake, and how to mend it.
type Finding struct {
	Code     string `json:"code"`
	Severity string `json:"severity"`
	Reason   string `json:"reason"`
	Fix      string `json:"fix"`
	At       int    `json:"-"` // as in the step or argument that it is about
}

// Policy returns the findings for a policy, in the order of their places.
func Policy(steps spec.Policy) []Finding { return find(steps, false) }

// Guard is Policy for one that is to guard a server.
func Guard(steps spec.Policy) []Finding { return find(steps, true) }

func find(steps spec.Policy, server bool) []Finding {
	var findings []Finding
	for i, step := range steps {
		for r := range Rules {
			if rule := &Rules[r]; rule.check != nil {
				rule.check(&site{step, steps[:i], steps[i+1:], steps, server, rule, &findings})
			}
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(a.At, b.At) })
	return findings
}

// Unreadable returns the finding for a message that refused a policy. The conflict
// is that of a spec.Error, if it has one.
func Unreadable(message, conflict string, at int) Finding {
	f := Finding{Code: cmp.Or(conflict, Invalid), Severity: Error, Reason: message, Fix: "correct it as the reason says", At: at}
	if cut := strings.LastIndex(message, "; "); cut >= 0 && strings.Count(message[cut:], `"`)%2 == 0 {
		f.Reason, f.Fix = message[:cut], message[cut+2:]
	}
	return f
}

// A site is one step under one rule.
type site struct {
	*spec.Step
	outer, inner, all spec.Policy
	server            bool // the policy is to guard one

	rule     *Rule
	findings *[]Finding
}

func (s *site) retry() *builtin.RetrySettings { return builtin.RetryOf(s.Step) }

// report adds a finding at the first of the keys that was given, or at the step.
func (s *site) report(keys, reason, fix string) {
	at := s.At
	for _, key := range slices.Backward(strings.Fields(keys)) {
		if arg := s.Given(key); arg != nil {
			at = arg.At
		}
	}
	*s.findings = append(*s.findings, Finding{s.rule.Code, s.rule.Severity, reason, fix, at})
}

var (
	text     = fmt.Sprintf
	duration = words.Duration
	retries  = builtin.Retries
)

func forever(s *spec.Step) bool { return builtin.RetryOf(s).Attempts == builtin.Forever }

// tightestDeadline returns nil if there is no DEADLINE.
func tightestDeadline(steps spec.Policy) (tightest *spec.Step) {
	for _, s := range steps {
		if s.Kind == builtin.Deadline && (tightest == nil || s.Deadline < tightest.Deadline) {
			tightest = s
		}
	}
	return tightest
}

// Ignorable returns an error unless the code is that of a finding about a valid policy.
func Ignorable(code string) error {
	var codes []string
	for _, rule := range Rules {
		if rule.check != nil {
			codes = append(codes, rule.Code)
		} else if rule.Code == code {
			return fmt.Errorf("%s cannot be ignored, since such a policy does not load; remove it", code)
		}
	}
	if !slices.Contains(codes, code) {
		return fmt.Errorf("no finding has the code %s%s", spec.Quote(code), spec.SuggestOrList(code, codes))
	}
	return nil
}
