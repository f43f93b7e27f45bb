package studio

import (
	"slices"
	"strings"

	"github.com/rebound-go/rebound/internal/command/plot"
	"github.com/rebound-go/rebound/internal/spec"
)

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
	case text == "" && c.empty == removesStep:
		e.removed = true
	case c.name == "limit" && strings.EqualFold(text, "auto"):
		delete(e.values, "burst")
	case c.name == "limit":
		delete(e.values, "max")
	case text == "" && c.name == "budget":
		delete(e.values, "reserve")
		delete(e.values, c.key)
	case text == "" && c.empty == removesKey, text == "1" && c.name == "multiplier", text == "none" && c.name == "jitter":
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
			message = e.withLabels(strings.TrimPrefix(err.Message, e.kind.String()+"'s "))
		}
		e.problems[name], valid = strings.Replace(message, "has no value; write, say,", "enter a value, such as", 1), false
	}
	for _, key := range e.kind.Names() {
		text, given := e.values[key]
		at := e.controlOf(key)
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

// withLabels rewrites a message about keys so that it names the form's fields.
func (e *editor) withLabels(message string) string {
	parts := strings.Split(message, " ")
	for i, part := range parts {
		word := strings.TrimRight(part, ",;")
		key, value, valued := strings.Cut(word, ":")
		switch at := e.controlOf(key); {
		case at < 0:
		case !valued:
			parts[i] = controls[at].label + part[len(word):]
		case i == 0:
			parts[i] = controls[at].label + " (" + value + ")"
		default: // an example
			parts[i] = part[len(key)+1:]
		}
	}
	return strings.Join(parts, " ")
}

func (e *editor) controlOf(key string) int {
	return slices.IndexFunc(controls, func(c control) bool { return c.kind == e.kind && c.key == key })
}
