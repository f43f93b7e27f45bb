package studio

import (
	"maps"
	"slices"

	"github.com/rebound-go/rebound/internal/command/plot"
)

// A draft is a text, and the fields of a form that were edited since it was written.
// The builder's text is a policy line, and the simulator's is a scenario.
type draft struct {
	Text string `json:"text"`
	// Base stands in for a Text that is not valid. It is the last one that was.
	Base string `json:"base"`
	// Fields are as they were typed. Settled holds what stands in for those that are not valid.
	Fields  map[string]string `json:"fields"`
	Settled map[string]string `json:"settled"`
}

// A reading is the valid part of a draft.
type reading struct {
	Value    string            `json:"value"`    // the base, with the accepted fields laid over it
	Base     string            `json:"base"`     // the text, or what stood in for it
	Accepted map[string]string `json:"accepted"` // the fields, or what stood in for them
	Form     map[string]string `json:"form"`     // what the form shows for Value
}

// A layer lays fields over a text. If they do not fit, it says why at their names, or
// at any name if it cannot tell.
type layer func(text string, fields map[string]string) (string, plot.FieldErrors)

// read takes all of the draft that is valid, and says what is wrong with the rest. The
// text's problem is reported under textName. With no valid text it starts from fallback.
func (d draft) read(textName, fallback string, lay layer) (reading, plot.FieldErrors) {
	r, problems := reading{Base: fallback}, plot.FieldErrors{}
	if _, wrong := lay(d.Text, nil); wrong == nil {
		r.Base = d.Text
	} else {
		problems[textName] = messageFor(textName, wrong)
		if _, wrong = lay(d.Base, nil); wrong == nil {
			r.Base = d.Base
		}
	}
	r.Value, _ = lay(r.Base, nil)
	r.Accepted = map[string]string{}
	_ = r.accept(d.Settled, lay) // the user is told only of what is on the page
	maps.Copy(problems, r.accept(d.Fields, lay))
	return r, problems
}

// accept takes in as many of the fields as fit, and returns the problems of the others.
func (r *reading) accept(fields map[string]string, lay layer) plot.FieldErrors {
	try := func(changes map[string]string) plot.FieldErrors {
		next := maps.Clone(r.Accepted)
		maps.Copy(next, changes)
		value, wrong := lay(r.Base, next)
		if wrong == nil {
			r.Value, r.Accepted = value, next
		}
		return wrong
	}
	if try(fields) == nil {
		return nil
	}
	problems := plot.FieldErrors{}
	for range 2 { // a field may fit only once a later one has
		clear(problems)
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if wrong := try(map[string]string{name: fields[name]}); wrong != nil {
				problems[name] = messageFor(name, wrong)
			}
		}
	}
	return problems
}

func messageFor(name string, problems plot.FieldErrors) string {
	if message, ok := problems[name]; ok {
		return message
	}
	return problems[slices.Min(slices.Collect(maps.Keys(problems)))]
}
