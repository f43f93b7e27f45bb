package studio

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/plot"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
)

// A control is a field of the builder's form, and the key that it stands for in the
// first step of its kind. Emptying the budget removes it, and emptying a control of
// a step other than RETRY removes that step.
type control struct {
	name string
	kind *spec.Kind
	key  string
}

var controls = []control{
	{"retries", builtin.Retry, "retries"},
	{"delay", builtin.Retry, "waitDuration"},
	{"multiplier", builtin.Retry, "backoff"},
	{"jitter", builtin.Retry, "jitter"},
	{"cap", builtin.Retry, "maxWait"},
	{"statuses", builtin.Retry, "status"},
	{"writes", builtin.Retry, "methods"},
	{"budget", builtin.Retry, "budget"},
	{"timeout", builtin.Timeout, "duration"},
	{"deadline", builtin.Deadline, "duration"},
	{"breaker", builtin.CB, "failureRate"},
	{"limit", builtin.Limit, "rate"},
}

func parseField(field, line string) (spec.Policy, error) {
	steps, err := builtin.Parse(line)
	if err != nil {
		_, column := spec.Position(line, err.At)
		return nil, plot.FieldErrors{field: fmt.Sprintf("column %d: %s", column, err.Message)}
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
		if form[c.name] = ""; indexOf(steps, c.kind) >= 0 {
			form[c.name] = steps[indexOf(steps, c.kind)].Value(c.key).String()
		}
	}
	step := retryOf(steps)
	retry := builtin.RetryOf(step)
	either := func(test bool, yes, no string) string { return map[bool]string{true: yes, false: no}[test] }
	form["retries"] = either(retry.Attempts == builtin.Forever, "forever", strconv.Itoa(retry.Attempts-1))
	form["delay"], form["unit"] = strconv.FormatFloat(float64(retry.FirstWait())/1e6, 'f', -1, 64), "ms"
	for _, unit := range []time.Duration{time.Second, time.Minute} {
		if wait := retry.FirstWait(); wait > 0 && wait%unit == 0 {
			form["delay"], form["unit"] = strconv.FormatInt(int64(wait/unit), 10), either(unit == time.Second, "s", "min")
		}
	}
	form["multiplier"] = strings.Replace(step.Value("backoff").String(), "fixed", "1", 1)
	form["jitter"] = either(step.Value("jitter").String() == "0", "none", step.Value("jitter").String())
	form["cap"], form["statuses"] = words.Duration(retry.Schedule.Max), strings.Join(retry.Status, " ")
	both := slices.Contains(retry.Methods, "POST") && slices.Contains(retry.Methods, "PATCH")
	form["writes"] = either(both, "always", either(len(retry.Methods) > 0, "listed", "safe"))
	form["budget"] = either(retry.Budget > 0, step.Value("budget").String(), "")
	return form
}

// change returns a control's new value as a policy spells it, and whether it changed.
func (c control) change(steps spec.Policy, was, now map[string]string) (text string, changed bool) {
	text, given := now[c.name]
	text = strings.TrimSpace(text)
	switch changed = given && text != was[c.name]; c.name {
	case "delay":
		unit := cmp.Or(now["unit"], was["unit"])
		if changed = changed || given && unit != was["unit"]; text != "" {
			text += unit
		}
	case "cap": // the default that it showed may have risen with the delay
		_, delayed := control{name: "delay"}.change(steps, was, now)
		changed = changed || given && delayed
	case "statuses":
		items := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || r == ',' || r == '|' })
		text = cmp.Or(strings.Join(items, "|"), "none")
	case "writes":
		methods := slices.DeleteFunc(slices.Clone(builtin.RetryOf(retryOf(steps)).Methods), func(m string) bool { return m == "POST" || m == "PATCH" })
		if text != "always" {
			return "", changed
		}
		text = strings.Join(append(methods, "POST", "PATCH"), "|")
	}
	return text, changed
}

// applyForm returns the policy with the form's changes. All else stays as it was.
func applyForm(steps spec.Policy, now map[string]string) (spec.Policy, error) {
	was, problems, steps := formOf(steps), plot.FieldErrors{}, slices.Clone(steps)
	if strings.ContainsFunc(now["delay"], unicode.IsLetter) { // 1m and the unit s would make 1ms
		return nil, plot.FieldErrors{"delay": "enter a number alone, and choose its unit beside it"}
	}
	for _, kind := range []*spec.Kind{builtin.Retry, builtin.Timeout, builtin.Deadline, builtin.CB, builtin.Limit} {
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
		return nil, problems
	}
	if len(steps) == 0 {
		steps = spec.Policy{retryOf(nil)}
	}
	return parseField("line", steps.String()) // for the limits on a line's size
}

func insert(steps spec.Policy, step *spec.Step) spec.Policy {
	at := 0
	for at < len(steps) && steps[at].Kind.Order < step.Kind.Order {
		at++
	}
	return slices.Insert(steps, at, step)
}

// An editor is the keys of one step, as they are being changed.
type editor struct {
	kind     *spec.Kind
	values   map[string]string
	blamed   string // the control that changed last
	removed  bool
	problems plot.FieldErrors
}

func (e *editor) set(c control, text string) {
	e.blamed, e.values[c.key] = c.name, text
	switch {
	case c.name == "retries":
		delete(e.values, "maxAttempts")
	case text == "" && c.kind != builtin.Retry:
		e.removed = true
	case text == "" && c.name == "budget":
		delete(e.values, "reserve")
		delete(e.values, c.key)
	case text == "" && c.name == "writes", text == "1" && c.name == "multiplier", text == "none" && c.name == "jitter":
		delete(e.values, c.key)
	}
}

// step returns nil if the keys are not valid, and records why at their controls.
func (e *editor) step() *spec.Step {
	if strings.EqualFold(e.values["jitter"], "decorrelated") {
		delete(e.values, "backoff") // the form switches it off
	}
	step, valid := &spec.Step{Kind: e.kind}, true
	report := func(name string, err *spec.Error) {
		_, message, _ := strings.Cut(strings.TrimPrefix(err.Message, e.kind.String()+"'s "), " ")
		if err.Conflict != "" {
			message = strings.TrimPrefix(err.Message, e.kind.String()+"'s ")
		}
		e.problems[name], valid = strings.Replace(message, "has no value; write, say,", "enter a value, such as", 1), false
	}
	for _, key := range e.kind.Names() {
		text, given := e.values[key]
		at := slices.IndexFunc(controls, func(c control) bool { return c.kind == e.kind && c.key == key })
		if !given {
			continue
		}
		if err := step.Set(key, text, at, at); err != nil {
			report(controls[at].name, err)
		}
	}
	if valid {
		if err := step.Finish(); err != nil {
			report(e.blamed, err)
		}
	}
	if !valid {
		return nil
	}
	return step
}
