package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/profile"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/yamlfile"
)

// A source is the flags that name a policy.
type source struct {
	lines, presets, files, profiles []string
}

func addSource(cmd *cobra.Command) *source {
	s, flags := &source{}, cmd.Flags()
	flags.StringArrayVarP(&s.lines, "policy", "p", nil, "the policy, as a `LINE`")
	flags.StringArrayVar(&s.presets, "preset", nil, "the policy, by `NAME`: "+spec.JoinOr(builtin.PresetNames()))
	flags.StringArrayVarP(&s.files, "file", "f", nil, "a `FILE` of profiles")
	flags.StringArrayVar(&s.profiles, "profile", nil, "the `NAME` of a profile in that file")
	flags.SortFlags = false
	_ = cmd.MarkFlagFilename("file", "yaml", "yml", "json")
	_ = cmd.RegisterFlagCompletionFunc("policy", cobra.NoFileCompletions)
	_ = cmd.RegisterFlagCompletionFunc("preset", cobra.FixedCompletions(builtin.PresetNames(), cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("profile", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		var names []string
		if len(s.files) > 0 {
			if set, err := readProfiles(s.files[0], profile.ParseAll); err == nil {
				names = set.Names()
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	})
	return s
}

// single checks that the flags name at most one policy or file.
func (s *source) single() error {
	switch {
	case len(s.lines)+len(s.presets)+len(s.files) > 1 || len(s.profiles) > 1:
		return errors.New("give one policy: one of -p, --preset and -f, once")
	case len(s.profiles) > len(s.files):
		return errors.New("--profile names a profile in a file; give the file with -f")
	}
	return nil
}

// line returns the line that -p or --preset gives, or the default.
func (s *source) line() (string, error) {
	if len(s.lines) > 0 {
		return s.lines[0], nil
	}
	if len(s.presets) == 0 {
		return builtin.Default().String(), nil
	}
	steps, err := builtin.Preset(s.presets[0])
	return steps.String(), err
}

// steps returns the one policy that the flags name.
func (s *source) steps() (spec.Policy, error) {
	if err := s.single(); err != nil {
		return nil, err
	}
	if len(s.files) == 0 {
		line, err := s.line()
		if err != nil {
			return nil, err
		}
		return parseLine(line)
	}
	set, err := readProfiles(s.files[0], profile.Parse)
	if err != nil {
		return nil, err
	}
	name := "default"
	if len(s.profiles) > 0 {
		name = s.profiles[0]
	} else if len(set.Profiles) == 1 {
		name = set.Profiles[0].Name
	}
	found, err := set.Find(name)
	if err != nil && len(s.profiles) == 0 {
		err = fmt.Errorf("%s: choose a profile with --profile; %s", set.File, set.Choices())
	}
	if err != nil {
		return nil, err
	}
	return found.Steps, nil
}

func parseLine(text string) (spec.Policy, error) {
	steps, err := builtin.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %s\n%s", placeInLine(text, err.At), err.Message, pointAt(text, err.At))
	}
	return steps, nil
}

func placeInLine(text string, at int) string {
	line, column := spec.Position(text, at)
	if line > 1 {
		return fmt.Sprintf("line %d, column %d", line, column)
	}
	return fmt.Sprintf("column %d", column)
}

// pointAt shows the part of a policy around an offset, with a caret under it.
func pointAt(text string, at int) string {
	const margin = 70
	line, column := spec.Position(text, at)
	shown := []rune(printable(strings.Split(text, "\n")[line-1]))
	from := max(0, column-1-margin)
	return "  " + string(shown[from:min(len(shown), column+margin)]) + "\n  " + strings.Repeat(" ", column-1-from) + "^"
}

func readProfiles(path string, parse func(string, []byte, ...*spec.Kind) (*profile.Set, error)) (*profile.Set, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return parse(path, data)
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return yamlfile.ReadAll(file)
}
