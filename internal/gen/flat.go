package gen

import (
	"slices"
	"strconv"
	"time"

	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/status"
)

// flat is a policy in the one shape that every target has: a deadline around a
// retry loop around a timeout. Zero means no limit.
type flat struct {
	*spec.Step // RETRY
	deadline   time.Duration
	timeout    time.Duration
	idle       *spec.Arg // if it was given

	line   string
	losses []Loss
	notes  []string
}

const leftOut = "left out"

func (p *flat) lose(what, instead string) { p.losses = append(p.losses, Loss{what, instead}) }

// loseKey records the loss of one of RETRY's keys.
func (p *flat) loseKey(name, instead string) { p.lose(name+":"+p.Value(name).Text, instead) }

func shortest(a, b time.Duration) time.Duration {
	if a == 0 {
		return b
	}
	return min(a, b)
}

func flatten(steps spec.Policy) *flat {
	p := &flat{line: steps.String()}
	p.timeout, _ = steps.AttemptLimits()
	for _, s := range steps {
		switch {
		case s.Kind == spec.Timeout:
			if idle := s.Given("idle"); idle != nil {
				p.idle = idle
			}
		case s.Kind == spec.Retry && s.Attempts == 1:
		case s.Kind == spec.Retry && p.Step == nil:
			p.Step = s
		case s.Kind == spec.Retry:
			p.lose("a second "+s.String(), leftOut)
		case s.Kind == spec.Deadline && p.Step == nil:
			p.deadline = shortest(p.deadline, s.Duration)
		case s.Kind == spec.Deadline:
			p.lose(s.String()+" inside RETRY", "treated as a TIMEOUT")
			p.timeout = shortest(p.timeout, s.Duration)
		case s.Kind == spec.CB && s.Duration > 0:
			p.lose(s.String(), leftOut+", but its timeout is treated as a TIMEOUT")
		default:
			p.lose(s.String(), leftOut)
		}
	}
	if p.Step == nil {
		once, _ := spec.Parse("RETRY(1)")
		p.Step = once[0]
	}
	if p.ResetAfter > 0 {
		p.loseKey("resetAfter", leftOut)
	}
	return p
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

// seconds spells a duration as protobuf's JSON does.
func seconds(d time.Duration) string { return number(d.Seconds()) + "s" }

func each[T any](items []T, spell func(T) string) []string {
	out := make([]string, len(items))
	for i, item := range items {
		out[i] = spell(item)
	}
	return out
}
