package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/check"
	"github.com/rebound-go/rebound/internal/profile"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
	"github.com/rebound-go/rebound/internal/yamlfile"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Find mistakes in a policy, or in every profile of a file",
		Long: `Find mistakes in a policy, or in every profile of a file.

The exit status is 1 if there are errors, or with --strict warnings, and 2 if a
policy cannot be read at all.`,
		Example: `  rebound check -p 'DEADLINE(5s) > RETRY(10, backoff:2)'
  rebound check -f rebound.yaml --strict --ignore no-jitter
  rebound check -f guard.yaml --server`,
		Args: noArguments,
	}
	source := addSource(cmd)
	strict := cmd.Flags().Bool("strict", false, "fail on warnings too")
	server := cmd.Flags().Bool("server", false, "check policies that are to guard a server")
	ignore := cmd.Flags().StringSlice("ignore", nil, "pass over the findings with this `code`; may be repeated")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, code := range *ignore {
			if err := check.Ignorable(code); err != nil {
				return fmt.Errorf("--ignore: %w", err)
			}
		}
		report := &checkReport{Findings: []finding{}, ignore: *ignore, find: check.Policy}
		if *server {
			report.find = check.Guard
		}
		if err := report.gather(source); err != nil {
			return err
		}
		if !*asJSON {
			report.print(cmd.OutOrStdout(), cmd.ErrOrStderr())
		} else if err := writeJSON(cmd.OutOrStdout(), report); err != nil {
			return err
		}
		switch {
		case report.unreadable:
			return exitStatus(exitUsage)
		case report.Errors > 0 || *strict && report.Warnings > 0:
			return exitStatus(1)
		}
		return nil
	}
	return cmd
}

// A finding is a check.Finding with its place.
type finding struct {
	check.Finding
	File    string `json:"file,omitempty"`
	Profile string `json:"profile,omitempty"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
}

type checkReport struct {
	Findings []finding `json:"findings"`
	Errors   int       `json:"errors"`
	Warnings int       `json:"warnings"`
	Notes    int       `json:"notes"`
	Ignored  int       `json:"ignored"`

	find       func(spec.Policy) []check.Finding
	ignore     []string // codes
	line       string   // what was checked, if it was not a file
	unreadable bool
}

func (r *checkReport) add(f check.Finding, name string, place yamlfile.Place) {
	r.Findings = append(r.Findings, finding{f, place.File, name, place.Line, place.Column})
	switch f.Severity {
	case check.Error:
		r.Errors++
	case check.Warning:
		r.Warnings++
	default:
		r.Notes++
	}
	r.unreadable = r.unreadable || f.Code == check.Invalid
}

// addFindings adds those of a valid policy, but for the ones that the user accepts.
func (r *checkReport) addFindings(p *profile.Profile) {
	accepted := slices.Clone(r.ignore)
	for _, ignored := range p.Ignore {
		if err := check.Ignorable(ignored.Code); err != nil {
			r.add(check.Unreadable(err.Error(), "", 0), p.Name, ignored.Place)
		}
		accepted = append(accepted, ignored.Code)
	}
	for _, f := range r.find(p.Steps) {
		if slices.Contains(accepted, f.Code) {
			r.Ignored++
		} else {
			r.add(f, p.Name, p.Place(f.At))
		}
	}
}

func (r *checkReport) gather(s *source) (err error) {
	if err := s.single(); err != nil {
		return err
	}
	if len(s.files) > 0 {
		return r.gatherFile(s)
	}
	if r.line, err = s.line(); err != nil {
		return err
	}
	place := func(at int) yamlfile.Place {
		line, column := spec.Position(r.line, at)
		return yamlfile.Place{Line: line, Column: column}
	}
	steps, invalid := builtin.Parse(r.line)
	if invalid != nil {
		r.add(check.Unreadable(invalid.Message, invalid.Conflict, invalid.At), "", place(invalid.At))
	} else {
		r.addFindings(&profile.Profile{Steps: steps, Place: place})
	}
	return nil
}

func (r *checkReport) gatherFile(s *source) error {
	set, err := readProfiles(s.files[0], profile.ParseAll)
	if mistake, ok := errors.AsType[*yamlfile.Error](err); ok {
		r.add(check.Unreadable(mistake.Message, "", 0), "", mistake.Place)
		return nil
	}
	if err != nil {
		return err
	}
	var only *profile.Profile
	if len(s.profiles) > 0 {
		if only, err = set.Find(s.profiles[0]); err != nil {
			return err
		}
	}
	for _, p := range set.Profiles {
		// One profile that does not load keeps the whole file from loading.
		if mistake, ok := errors.AsType[*yamlfile.Error](p.Err); ok {
			conflict := ""
			if p.Invalid != nil {
				conflict = p.Invalid.Conflict
			}
			r.add(check.Unreadable(mistake.Message, conflict, 0), p.Name, mistake.Place)
		} else if only == nil || p == only {
			r.addFindings(p)
		}
	}
	return nil
}

// print writes findings to stdout. What cannot be read goes to stderr, as it does
// from every other command.
func (r *checkReport) print(stdout, stderr io.Writer) {
	for _, f := range r.Findings {
		w := stdout
		if f.Code == check.Invalid {
			w = stderr
		}
		s := styleFor(w)
		label := f.Severity + "[" + f.Code + "]"
		switch f.Severity {
		case check.Error:
			label = s.red(label)
		case check.Warning:
			label = s.yellow(label)
		}
		if f.File == "" {
			fmt.Fprintf(w, "%s: %s: %s\n%s\n", s.bold(placeInLine(r.line, f.At)), label, f.Reason, pointAt(r.line, f.At))
		} else {
			place := yamlfile.Place{File: f.File, Line: f.Line, Column: f.Column}
			fmt.Fprintf(w, "%s: %s: %s\n", s.bold(printable(place.String())), label, printable(f.Reason))
		}
		if f.Profile != "" {
			fmt.Fprintf(w, "  profile: %s\n", printable(f.Profile))
		}
		fmt.Fprintf(w, "  fix: %s\n\n", printable(f.Fix))
	}
	if len(r.Findings) == 0 {
		fmt.Fprintln(stdout, "No problems found.")
	} else if !r.unreadable {
		totals := words.Count(float64(r.Errors), "error", "errors") + ", " + words.Count(float64(r.Warnings), "warning", "warnings")
		if r.Notes > 0 {
			totals += ", " + words.Count(float64(r.Notes), "note", "notes")
		}
		fmt.Fprintln(stdout, totals)
	}
	if r.Ignored > 0 {
		fmt.Fprintf(stdout, "%s ignored.\n", words.Count(float64(r.Ignored), "finding was", "findings were"))
	}
}
