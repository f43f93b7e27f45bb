package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rebound-go/rebound/internal/command/sim"
	"github.com/rebound-go/rebound/internal/profile"
	"github.com/rebound-go/rebound/internal/spec"
)

func simCommand() *cobra.Command {
	long := "Simulate policies against an outage, by running the real engine in virtual time.\n" +
		"-p, --preset and -f add policies to the scenario's own, and --guard adds guards. All may be repeated.\n" +
		"If the scenario has expect, the exit status is 1 when any policy misses it.\n\nThe built-in scenarios:\n"
	for _, name := range sim.Names {
		text, _ := sim.BuiltIn(name)
		about, _, _ := strings.Cut(string(text), "\n")
		long += fmt.Sprintf("\n  %-17s%s", name, about[1:])
	}
	cmd := &cobra.Command{
		Use:   "sim FILE|NAME",
		Short: "Simulate policies against an outage",
		Long:  long,
		Example: `  rebound sim retry-storm
  rebound sim retry-storm -p 'TIMEOUT(1s) > RETRY(2) > CB(50%)' --svg storm.svg
  rebound sim retry-storm --guard 'BULKHEAD(auto)'
  rebound sim retry-storm --print > outage.yaml`,
		ValidArgsFunction: cobra.FixedCompletions(sim.Names, cobra.ShellCompDirectiveDefault),
	}
	source, show := addSource(cmd), addFigureOutput(cmd)
	guards := cmd.Flags().StringArray("guard", nil, "a `line` that guards the server, or none, to compare with the scenario's own")
	printOnly := cmd.Flags().Bool("print", false, "print the scenario's file, to start one of your own")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New("give one scenario: a file, " + spec.JoinOr(sim.Names))
		}
		text, err := readScenario(args[0])
		if err != nil {
			return err
		}
		if *printOnly {
			_, err := cmd.OutOrStdout().Write(text)
			return err
		}
		scenario, err := sim.Parse(args[0], text)
		if err == nil {
			err = source.addTo(scenario)
		}
		if err == nil {
			err = addGuards(scenario, *guards)
		}
		if err != nil {
			return err
		}
		defer sim.PaceCollector()()
		progress, finish := progressBar(cmd.ErrOrStderr())
		report, err := sim.Run(scenario, sim.Options{Progress: progress})
		if finish(); err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		s, gates := styleFor(cmd.OutOrStdout()), report.Gates()
		if err := show(report, verdictText(report.Verdicts(), s)+gateText(gates, s)); err != nil {
			return err
		}
		if slices.ContainsFunc(gates, func(g sim.Gate) bool { return !g.Met }) {
			return exitStatus(1)
		}
		return nil
	}
	return cmd
}

// verdictText gives each verdict a line. An assumption follows the verdicts that rest on it.
func verdictText(verdicts []sim.Verdict, s style) string {
	text := "\n"
	for i, v := range verdicts {
		text += s.bold(printable(v.Name)) + ": " + v.Text + "\n"
		if i == len(verdicts)-1 || verdicts[i+1].Assumption != v.Assumption {
			text += "  " + v.Assumption + "\n"
		}
	}
	return text
}

// gateText says whether each policy met expect, and gives each miss a line.
func gateText(gates []sim.Gate, s style) string {
	if gates == nil {
		return ""
	}
	text := "\n"
	for _, g := range gates {
		if g.Met {
			text += s.bold(printable(g.Name)) + " meets expect\n"
			continue
		}
		text += s.bold(printable(g.Name)) + " " + s.red("misses expect") + "\n"
		for _, miss := range g.Misses {
			text += "  " + miss.Text + "\n"
		}
	}
	return text
}

// readScenario prefers a file to a built-in scenario of the same name.
func readScenario(name string) ([]byte, error) {
	info, _ := os.Stat(name)
	if builtIn, ok := sim.BuiltIn(name); ok && (info == nil || info.IsDir()) {
		return builtIn, nil
	}
	text, err := readFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s is neither a file nor a built-in scenario%s", spec.Quote(name), spec.SuggestOrList(name, sim.Names))
	}
	return text, err
}

// addTo adds every policy that the flags name.
func (s *source) addTo(scenario *sim.Scenario) error {
	add := func(name string, steps spec.Policy) {
		scenario.Policies = append(scenario.Policies, sim.Policy{Name: name, Steps: steps})
	}
	for _, line := range s.lines {
		steps, err := parseLine(line)
		if err != nil {
			return err
		}
		add(steps.String(), steps)
	}
	for _, name := range s.presets {
		steps, err := (&source{presets: []string{name}}).steps()
		if err != nil {
			return err
		}
		add(name, steps)
	}
	if len(s.profiles) > 0 && len(s.files) != 1 {
		return errors.New("--profile names a profile in a file; give one file with -f")
	}
	for _, path := range s.files {
		set, err := readProfiles(path, profile.Parse)
		if err != nil {
			return err
		}
		names := s.profiles
		if names == nil {
			names = set.Names()
		}
		for _, name := range names {
			found, err := set.Find(name)
			if err != nil {
				return err
			}
			add(found.Name, found.Steps)
		}
	}
	return nil
}

func addGuards(scenario *sim.Scenario, lines []string) error {
	for _, line := range lines {
		guard, invalid := sim.ParseGuard(line)
		if invalid != nil {
			return fmt.Errorf("--guard: %s: %s\n%s", placeInLine(line, invalid.At), invalid.Message, pointAt(line, invalid.At))
		}
		if err := scenario.AddGuard(guard); err != nil {
			return fmt.Errorf("--guard: %w", err)
		}
	}
	return nil
}

// progressBar draws on a terminal, once a run has taken long enough to need it.
func progressBar(w io.Writer) (show func(done float64), finish func()) {
	const width = 30
	if !isTerminal(w) {
		return nil, func() {}
	}
	next, drawn := time.Now().Add(500*time.Millisecond), false
	show = func(done float64) {
		if time.Now().After(next) {
			next, drawn = time.Now().Add(100*time.Millisecond), true
			fmt.Fprintf(w, "\r[%-*s] %3.0f%%", width, strings.Repeat("=", int(done*width)), done*100)
		}
	}
	return show, func() {
		if drawn {
			fmt.Fprintf(w, "\r%*s\r", width+8, "")
		}
	}
}
