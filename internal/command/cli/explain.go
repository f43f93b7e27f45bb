package cli

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rebound-go/rebound/internal/command/explain"
	"github.com/rebound-go/rebound/internal/words"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain",
		Short: "Say what a policy does, with each wait and the worst case",
		Example: `  rebound explain -p 'TIMEOUT(3s) > RETRY(4, backoff:2, jitter:20%)'
  rebound explain --preset aggressive --json
  rebound explain -f rebound.yaml --profile production`,
		Args: noArguments,
	}
	source := addSource(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		steps, err := source.steps()
		if err != nil {
			return err
		}
		report := explain.Policy(steps)
		if *asJSON {
			return writeJSON(cmd.OutOrStdout(), report)
		}
		return printExplanation(cmd.OutOrStdout(), report)
	}
	return cmd
}

func printExplanation(w io.Writer, r *explain.Report) error {
	s := styleFor(w)
	if len(r.Steps) > 1 {
		fmt.Fprintf(w, "%s\n\n", s.bold(r.Policy))
	}
	for _, step := range r.Steps {
		fmt.Fprintln(w, s.bold(step.Step))
		for _, sentence := range step.Does {
			fmt.Fprintln(w, " ", sentence)
		}
	}
	if len(r.Waits) > 0 {
		fmt.Fprintln(w)
		printWaits(w, r)
	}
	attempts, longest := "no limit", "no limit: add a DEADLINE"
	if r.MaxAttempts != nil {
		attempts, longest = fmt.Sprintf("%.0f", *r.MaxAttempts), "no limit, since an attempt can hang: add a TIMEOUT or a DEADLINE"
	}
	if r.WorstCaseMs != nil {
		if longest = words.Millis(*r.WorstCaseMs); len(r.Waits) > 0 {
			longest += ", if the other side asks for no wait"
		}
	}
	_, err := fmt.Fprintf(w, "\n%s %s\n%s  %s\n", s.bold("Most attempts:"), attempts, s.bold("Longest time:"), longest)
	return err
}

func printWaits(w io.Writer, r *explain.Report) {
	const shown = 12
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "Before attempt\tWait\tTotal waited")
	for i, wait := range r.Waits {
		if i < shown || i == len(r.Waits)-1 && !r.MoreWaits {
			fmt.Fprintf(table, "%d\t%s\t%s\n", i+2, words.Range(wait.MinMs, wait.MaxMs), words.Range(wait.TotalMinMs, wait.TotalMaxMs))
		} else if i == shown {
			fmt.Fprintln(table, "...\t...\t...")
		}
	}
	_ = table.Flush()
}
