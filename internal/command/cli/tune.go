package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/rebound-go/rebound/internal/command/sim"
	"github.com/rebound-go/rebound/internal/command/tune"
	"github.com/rebound-go/rebound/internal/spec"
)

func tuneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tune FILE|NAME...",
		Short: "Search for the policy that fares best in some scenarios",
		Long: `Search for the line that fares best over all the scenarios given, on the simulator: one that meets
their expect, then keeps the most calls, then has the least load and latency, then is the shortest.

-p, --preset and -f give your present policy, to compare with it. They may be repeated.
If no line meets expect, it gives the nearest and the exit status is 1.`,
		Example: `  rebound tune throttled-api
  rebound tune outage.yaml busy.yaml -p 'TIMEOUT(3s) > RETRY(3) > CB(50%)'`,
		ValidArgsFunction: cobra.FixedCompletions(sim.Names, cobra.ShellCompDirectiveDefault),
	}
	source := addSource(cmd)
	patience := cmd.Flags().String("patience", "", "the `DURATION` after which callers leave, in scenarios that do not say (default 30s, or more for a slow server)")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		inputs, err := readInputs(args)
		if err != nil {
			return err
		}
		opts, err := tuneOptions(source, *patience)
		if err != nil {
			return err
		}
		defer sim.PaceCollector()()
		var finish func()
		opts.Progress, finish = progressBar(cmd.ErrOrStderr())
		result, err := tune.Run(cmd.Context(), inputs, opts)
		if finish(); err != nil {
			return err
		}
		if *asJSON {
			err = writeJSON(cmd.OutOrStdout(), result)
		} else {
			err = printTuned(cmd.OutOrStdout(), result)
		}
		if err == nil && !result.Met {
			return exitStatus(1)
		}
		return err
	}
	return cmd
}

func readInputs(names []string) (inputs []tune.Input, err error) {
	if len(names) == 0 {
		return nil, errors.New("give a scenario or several: files, " + spec.JoinOr(sim.Names))
	}
	for _, name := range names {
		text, err := readScenario(name)
		if err != nil {
			return nil, err
		}
		scenario, err := sim.Parse(name, text)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, tune.Input{Name: name, Scenario: scenario})
	}
	return inputs, nil
}

func tuneOptions(source *source, patience string) (opts tune.Options, err error) {
	if patience != "" {
		key := spec.Key{Form: spec.Duration, Example: "10s"}
		value, err := key.Parse(patience)
		if err != nil {
			return opts, fmt.Errorf("--patience %w", err)
		}
		opts.Patience = value.Duration
	}
	var present sim.Scenario
	err = source.addTo(&present)
	opts.Present = present.Policies
	return opts, err
}

func printTuned(w io.Writer, r *tune.Result) error {
	s := styleFor(w)
	if !r.Met {
		fmt.Fprintln(w, s.red("No line was found that meets expect.")+" This is the nearest:")
	}
	fmt.Fprintf(w, "%s\n\n", s.bold(r.Policy))
	for _, miss := range r.Misses() {
		fmt.Fprintf(w, "%s.\n", printable(miss))
	}
	if !r.Met {
		fmt.Fprintln(w)
	}
	for _, step := range r.Steps {
		fmt.Fprintf(w, "%s\n  %s\n", step.Step, step.Text)
	}
	for _, o := range r.Scenarios {
		fmt.Fprintf(w, "\n%s:\n", s.bold(printable(o.Title())))
		if err := printTable(w, o.Table()); err != nil {
			return err
		}
	}
	if len(r.Notes) > 0 {
		fmt.Fprintln(w)
	}
	for _, note := range r.Notes {
		fmt.Fprintln(w, printable(note))
	}
	return nil
}
