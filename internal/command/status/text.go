package status

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rebound-go/rebound/reboundadmin"
)

const (
	shownChanges = 10
	// widestName keeps one long name from pushing every row's figures off the screen.
	widestName = 40
)

// Text spells out whatever could steer a terminal or reorder a line.
func Text(text string) string {
	return escape(text, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

func escape(text string, spell func(rune) string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(spell(r))
		}
	}
	return out.String()
}

// WriteJSON writes a value, on one line if the indent is empty. It also escapes the controls that encoding/json lets through.
func WriteJSON(w io.Writer, value any, indent string) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, escape(text.String(), func(r rune) (spelt string) {
		if r == '\n' { // those within strings are escaped already
			return "\n"
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			spelt += fmt.Sprintf(`\u%04x`, unit)
		}
		return spelt
	}))
	return err
}

// A Paint gives a text the colour of a level of health.
type Paint func(h reboundadmin.Health, text string) string

// Format returns a report as a table, the worst first.
func Format(r *reboundadmin.Report, paint Paint) string {
	t := table{paint: paint, nameWidth: len("Last minute"), stateWidth: len("State")}
	for _, p := range r.Policies {
		t.measure(p.Name, p.Row)
		for _, row := range p.Keys {
			t.measure("  "+nameOf(row), row)
		}
	}
	fmt.Fprintf(&t, "%s  (as of %s)\n", paint(r.Health, Text(r.Summary)), r.At.Local().Format(time.TimeOnly))
	if len(r.Policies) > 0 {
		t.WriteString("\n")
		t.cells("", "", "", figures("", "Calls", "Attempts", "", ""))
		t.cells("Last minute", "State", "", figures("Calls", "failed", "failed", "Retries", "Refused"))
	}
	for i, p := range r.Policies {
		if i > 0 {
			t.WriteString("\n")
		}
		t.policy(p)
	}
	if r.MorePolicies > 0 {
		fmt.Fprintf(&t, "\n%d more policies are not shown; use --find.\n", r.MorePolicies)
	}
	if len(r.Unused) > 0 {
		t.WriteString("\nNot in use\n")
	}
	for _, u := range r.Unused {
		t.note("  ", u.Name+": "+u.Line)
	}
	if len(r.Changes) > 0 {
		t.WriteString("\nLatest changes\n")
	}
	for _, c := range r.Changes[:min(len(r.Changes), shownChanges)] {
		t.note("  ", changeLine(c, r.At))
	}
	return t.String()
}

type table struct {
	strings.Builder
	paint                 Paint
	nameWidth, stateWidth int
}

func width(text string) int { return utf8.RuneCountInString(Text(text)) }

func (t *table) measure(name string, row reboundadmin.Row) {
	t.nameWidth, t.stateWidth = max(t.nameWidth, min(width(name), widestName)), max(t.stateWidth, width(row.State))
}

func (t *table) cells(name, state string, h reboundadmin.Health, rest string) {
	pad := func(text string, to int) string { return strings.Repeat(" ", max(to-width(text), 0)) }
	line := Text(name) + pad(name, t.nameWidth) + "  " + t.paint(h, Text(state)) + pad(state, t.stateWidth) + Text(rest)
	t.WriteString(strings.TrimRight(line, " ") + "\n")
}

func (t *table) note(indent, text string) {
	if text != "" {
		t.WriteString(indent + Text(text) + "\n")
	}
}

func (t *table) policy(p reboundadmin.Policy) {
	t.row(p.Name, p.Row, p.Line, p.NoRates)
	for _, row := range p.Keys {
		t.row("  "+nameOf(row), row)
	}
	if p.MoreKeys > 0 {
		t.note("  ", fmt.Sprintf("%d more are not shown, %d of them in trouble; use --find.", p.MoreKeys, p.MoreTroubled))
	}
}

func (t *table) row(name string, row reboundadmin.Row, notes ...string) {
	rest := figures("-", "-", "-", "-", "-")
	if r := row.Rates; r != nil {
		rest = figures(rate(r.Calls), share(r.FailedCalls, r.Calls), share(r.FailedAttempts, r.Attempts), rate(r.Retries), rate(r.Refusals))
	}
	if row.Marks != nil {
		rest += "  [" + strings.Join(row.Marks, ", ") + "]"
	}
	t.cells(name, row.State, row.Health, rest)
	var steps []string
	for _, s := range row.Steps {
		if s.Shadow {
			s.Kind = "shadow " + s.Kind
		}
		steps = append(steps, s.Kind+" "+s.Text)
	}
	for _, note := range append(append(notes, row.Reasons...), strings.Join(steps, "; ")) {
		t.note("      ", note)
	}
}

func figures(calls, failedCalls, failedAttempts, retries, refused string) string {
	return fmt.Sprintf(" %8s %7s %9s %8s %8s", calls, failedCalls, failedAttempts, retries, refused)
}

func nameOf(row reboundadmin.Row) string {
	name := cmp.Or(row.Host, "key "+row.Key)
	switch {
	case row.Overflow:
		return "keys past the cap"
	case row.Under != "":
		return name + " under " + row.Under
	}
	return name
}

func figure(n float64) string {
	if n < 10 {
		return strings.TrimSuffix(fmt.Sprintf("%.1f", n), ".0")
	}
	return fmt.Sprintf("%.0f", n)
}

func rate(perSecond float64) string {
	switch {
	case perSecond == 0:
		return "0"
	case perSecond < 1:
		return fmt.Sprintf("%.0f/min", perSecond*60)
	}
	return figure(perSecond) + "/s"
}

func share(part, whole float64) string {
	switch {
	case whole == 0:
		return "-"
	case part > 0 && part < whole/1000:
		return "<0.1%"
	}
	return figure(min(100*part/whole, 100)) + "%"
}

func changeLine(c reboundadmin.Change, now time.Time) string {
	layout := time.TimeOnly
	if c.At.Local().Format(time.DateOnly) != now.Local().Format(time.DateOnly) {
		layout = time.DateTime
	}
	line := c.At.Local().Format(layout) + "  " + c.Policy
	if c.Key != "" {
		line += " " + nameOf(reboundadmin.Row{Key: c.Key, Host: c.Host})
	}
	if c.OtherKeys > 0 {
		line += fmt.Sprintf(" and %d more", c.OtherKeys)
	}
	line += ": " + c.Text
	if c.Times > 1 {
		line += fmt.Sprintf(" (%d times)", c.Times)
	}
	if c.Shadow {
		line += " [shadow]"
	}
	return line
}
