package gen

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/status"
)

// flat is a policy in the one shape that every target has: a deadline around a
// retry loop around a timeout. Zero means no limit.
type flat struct {
	*builtin.RetrySettings
	retry    *spec.Step // whose settings those are
	deadline time.Duration
	timeout  time.Duration
	idle     *spec.Arg // the one that counts, if any was given

	line   string
	losses []Loss
	notes  []string
}

const leftOut = "left out"

func (p *flat) lose(what, instead string) { p.losses = append(p.losses, Loss{what, instead}) }

// loseKey records the loss of one of RETRY's keys.
func (p *flat) loseKey(name, instead string) { p.lose(name+":"+p.retry.Value(name).String(), instead) }

func (p *flat) note(text string) { p.notes = append(p.notes, text) }

// named spells a key as it was given.
func named(arg *spec.Arg) string { return arg.Key.Name + ":" + arg.String() }

func flatten(steps spec.Policy, target string) *flat {
	p := &flat{line: steps.String()}
	timeout, idle := steps.AttemptLimits()
	p.timeout = timeout
	for _, s := range steps {
		p.checkKeys(s, target)
		switch {
		case s.Kind == builtin.Timeout:
			if given := s.Given("idle"); given != nil && given.Duration == idle && carries(target, overHTTP) {
				p.idle = given
			}
		case s.Kind == builtin.Retry && !builtin.Retries(s):
		case s.Kind == builtin.Retry && p.retry == nil:
			p.retry = s
		case s.Kind == builtin.Retry:
			p.lose("a second "+s.String(), leftOut)
		case s.Kind == builtin.Deadline && p.retry == nil:
			p.deadline = spec.Shortest(p.deadline, s.Deadline)
		case s.Kind == builtin.Deadline:
			p.lose(s.String()+" inside RETRY", "treated as a TIMEOUT")
			p.timeout = spec.Shortest(p.timeout, s.Deadline)
		case s.Timeout > 0:
			p.lose(s.String(), without(s)+", but its timeout is treated as a TIMEOUT")
		default:
			p.lose(s.String(), without(s))
		}
	}
	if p.retry == nil {
		once, _ := builtin.Parse("RETRY(1)")
		p.retry = once[0]
	}
	p.RetrySettings = builtin.RetryOf(p.retry)
	return p
}

// without says what comes of leaving a step out.
func without(s *spec.Step) string {
	if builtin.BreakerOf(s).Initial == breaker.ForcedOpen && !s.Shadow {
		return leftOut + ", so the calls that it would refuse are made"
	}
	return leftOut
}

// statuses lists the codes to retry, with 4xx and 5xx written out.
func (p *flat) statuses() []int {
	var codes []int
	for code := 400; code <= 599; code++ {
		if status.Listed(p.Status, code) {
			codes = append(codes, code)
		}
	}
	return codes
}

// notActed lists the retried statuses that say that the server did nothing.
func (p *flat) notActed() []int {
	return slices.DeleteFunc(p.statuses(), func(code int) bool { return !slices.Contains(status.NotActed, code) })
}

// methods lists those that may be sent twice.
func (p *flat) methods() []string { return slices.Concat(status.IdempotentMethods, p.listedWrites()) }

func (p *flat) listedWrites() []string {
	return slices.DeleteFunc(slices.Clone(p.Methods), status.Idempotent)
}

func number(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// seconds spells a duration as protobuf's JSON does, which allows nine decimals. A float64 would need more.
func seconds(d time.Duration) string {
	exact := fmt.Sprintf("%d.%09d", int64(d/time.Second), int64(d%time.Second))
	return strings.TrimSuffix(strings.TrimRight(exact, "0"), ".") + "s"
}

func each[T any](items []T, spell func(T) string) []string {
	out := make([]string, len(items))
	for i, item := range items {
		out[i] = spell(item)
	}
	return out
}
