package studio

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/plot"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
)

// A control is a field of the builder's form, and the key that it stands for in the
// first step of its kind.
type control struct {
	name, label string
	kind        *spec.Kind
	key         string
	empty       emptying
}

// emptying is what it means to leave a control empty, or to write its placeholder in it.
type emptying int

const (
	isValue emptying = iota // for the key to accept or refuse
	removesKey
	removesStep
)

var controls = []control{
	{"retries", "Max retries", builtin.Retry, "retries", isValue},
	{"delay", "Initial delay", builtin.Retry, "waitDuration", isValue},
	{"multiplier", "Multiplier", builtin.Retry, "backoff", isValue},
	{"jitter", "Jitter", builtin.Retry, "jitter", isValue},
	{"cap", "Max delay cap", builtin.Retry, "maxWait", isValue},
	{"statuses", "Other statuses", builtin.Retry, "status", isValue},
	{"writes", "Writes", builtin.Retry, "methods", removesKey},
	{"budget", "Retry budget", builtin.Retry, "budget", removesKey},
	{"timeout", "Timeout", builtin.Timeout, "duration", removesStep},
	{"deadline", "Deadline", builtin.Deadline, "duration", removesStep},
	{"breaker", "Circuit breaker", builtin.CB, "failureRate", removesStep},
	{"open", "Open time", builtin.CB, "wait", removesKey},
	{"maxOpen", "Longest open time", builtin.CB, "maxWait", removesKey},
	{"force", "Force", builtin.CB, "force", removesKey},
	{"breakerShadow", "Shadow breaker", builtin.CB, "shadow", removesKey},
	{"limit", "Rate limit", builtin.Limit, "rate", removesStep},
	{"limitShadow", "Shadow limit", builtin.Limit, "shadow", removesKey},
	{"fault", "Injected faults", builtin.Fault, "rate", removesStep},
	{"faultStatus", "Fault's status", builtin.Fault, "status", removesKey},
	{"faultDelay", "Fault's delay", builtin.Fault, "delay", removesKey},
}

// parseLine's error names the column.
func parseLine(line string) (spec.Policy, error) {
	steps, err := builtin.Parse(line)
	if err != nil {
		_, column := spec.Position(line, err.At)
		return nil, fmt.Errorf("column %d: %s", column, err.Message)
	}
	return steps, nil
}

func indexOf(steps spec.Policy, kind *spec.Kind) int {
	return slices.IndexFunc(steps, func(s *spec.Step) bool { return s.Kind == kind })
}

// retryOf returns the policy's first RETRY, or one that does not retry.
func retryOf(steps spec.Policy) *spec.Step {
	if i := indexOf(steps, builtin.Retry); i >= 0 {
		return steps[i]
	}
	once, _ := builtin.Parse("RETRY(retries:0)")
	return once[0]
}

// formOf returns what the form shows for a policy.
func formOf(steps spec.Policy) map[string]string {
	form := map[string]string{}
	for _, c := range controls {
		form[c.name] = ""
		// A breaker's wait that is left out is not the same as its default written down, which would not grow.
		if at := indexOf(steps, c.kind); at >= 0 && (c.empty != removesKey || steps[at].Given(c.key) != nil) {
			form[c.name] = steps[at].Value(c.key).String()
		}
		if form[c.name] == "false" || c.key == "force" && form[c.name] == "none" { // a menu has one entry for its default
			form[c.name] = ""
		}
	}
	// These say which steps there are, whatever has been typed in their fields.
	form["limited"], form["faulty"] = form["limit"], form["fault"]
	form["opening"] = opening(steps)
	step := retryOf(steps)
	retry := builtin.RetryOf(step)
	either := func(test bool, yes, no string) string { return map[bool]string{true: yes, false: no}[test] }
	form["retries"] = either(retry.Attempts == builtin.Forever, "forever", strconv.Itoa(retry.Attempts-1))
	form["delay"] = strconv.FormatFloat(float64(retry.FirstWait())/1e6, 'f', -1, 64) + " ms"
	for _, unit := range []time.Duration{time.Second, time.Minute} {
		if wait := retry.FirstWait(); wait > 0 && wait%unit == 0 {
			form["delay"] = strconv.FormatInt(int64(wait/unit), 10) + either(unit == time.Second, " s", " min")
		}
	}
	form["multiplier"] = strings.Replace(step.Value("backoff").String(), "fixed", "1", 1)
	form["jitter"] = either(step.Value("jitter").String() == "0", "none", step.Value("jitter").String())
	form["cap"] = words.Duration(retry.Schedule.Max)
	form["boxes"], form["statuses"] = splitStatuses(retry.Status)
	both := slices.Contains(retry.Methods, "POST") && slices.Contains(retry.Methods, "PATCH")
	form["writes"] = either(both, "always", either(len(retry.Methods) > 0, "listed", "safe"))
	form["budget"] = either(retry.Budget > 0, step.Value("budget").String(), "")
	return form
}

// opening says how long the policy's breaker stays open.
func opening(steps spec.Policy) string {
	at := indexOf(steps, builtin.CB)
	if at < 0 {
		return ""
	}
	b := builtin.BreakerOf(steps[at])
	switch {
	case steps[at].Shadow:
		return "It only reports what it would do, and refuses nothing."
	case b.Initial == breaker.ForcedOpen:
		return "It is forced open, and refuses every call."
	case b.Initial == breaker.ForcedClosed:
		return "It is forced closed, and admits every call."
	case b.MaxWait > b.Wait:
		return fmt.Sprintf("It stays open for %s, and longer as probes keep failing, up to %s.", words.Duration(b.Wait), words.Duration(b.MaxWait))
	}
	return fmt.Sprintf("It stays open for %s each time.", words.Duration(b.Wait))
}

// change returns a control's new value as a policy spells it, and whether it changed.
func (c control) change(steps spec.Policy, was, now map[string]string) (text string, changed bool) {
	text, given := now[c.name]
	text = strings.TrimSpace(text)
	if c.empty != isValue && strings.EqualFold(text, "none") || c.empty == removesKey && strings.EqualFold(text, "default") {
		text = ""
	}
	switch changed = given && text != was[c.name]; c.name {
	case "delay":
		number, unit := splitDelay(now["delay"])
		if text = number; number != "" {
			text += unit
		}
	case "cap": // the default that it showed may have risen with the delay
		_, delayed := control{name: "delay"}.change(steps, was, now)
		changed = changed || given && delayed
	case "statuses":
		form := maps.Clone(was)
		maps.Copy(form, now)
		text = joinStatuses(form["boxes"], form["statuses"])
		changed = text != joinStatuses(was["boxes"], was["statuses"])
	case "writes":
		methods := slices.DeleteFunc(slices.Clone(builtin.RetryOf(retryOf(steps)).Methods), func(m string) bool { return m == "POST" || m == "PATCH" })
		if text != "always" {
			return "", changed
		}
		text = strings.Join(append(methods, "POST", "PATCH"), "|")
	}
	return text, changed
}

// splitDelay parts the initial delay, which is a number, a space and a unit.
func splitDelay(text string) (number, unit string) {
	at := strings.LastIndex(text, " ")
	return strings.TrimSpace(text[:max(at, 0)]), text[at+1:]
}

// layPolicy returns the line with the form's changes. All else stays as it was.
func layPolicy(line string, now map[string]string) (string, plot.FieldErrors) {
	steps, err := parseLine(line)
	if err != nil {
		return "", plot.FieldErrors{"line": err.Error()}
	}
	was, problems := formOf(steps), plot.FieldErrors{}
	if number, _ := splitDelay(now["delay"]); strings.ContainsFunc(number, unicode.IsLetter) { // 1m and the unit s would make 1ms
		return "", plot.FieldErrors{"delay": "enter a number alone, and choose its unit beside it"}
	}
	for _, kind := range []*spec.Kind{builtin.Retry, builtin.Timeout, builtin.Deadline, builtin.CB, builtin.Limit, builtin.Fault} {
		e := editor{kind: kind, values: map[string]string{}, problems: problems}
		at := indexOf(steps, kind)
		var args []spec.Arg
		if at >= 0 {
			args = steps[at].Args
		} else if kind == builtin.Retry {
			args = retryOf(nil).Args
		}
		for _, arg := range args {
			e.values[arg.Key.Name] = arg.String()
		}
		for _, c := range controls {
			if c.kind != kind {
				continue
			}
			if text, changed := c.change(steps, was, now); changed {
				e.set(c, text)
			}
		}
		switch {
		case e.blamed == "":
		case at < 0 && kind != builtin.Retry && e.values[kind.Keys[0].Name] == "": // its other keys alone make no step
		case e.removed:
			steps = slices.Delete(steps, at, at+1)
		case at >= 0:
			steps[at] = cmp.Or(e.step(), steps[at])
		default:
			if step := e.step(); step != nil {
				steps = insert(steps, step)
			}
		}
	}
	if len(problems) > 0 {
		return "", problems
	}
	if len(steps) == 0 {
		steps = spec.Policy{retryOf(nil)}
	}
	if _, err = parseLine(steps.String()); err != nil { // for the limits on a line's size
		return "", plot.FieldErrors{"line": err.Error()}
	}
	return steps.String(), nil
}

func insert(steps spec.Policy, step *spec.Step) spec.Policy {
	at := 0
	for at < len(steps) && steps[at].Kind.Order < step.Kind.Order {
		at++
	}
	return slices.Insert(steps, at, step)
}
