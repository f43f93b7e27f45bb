package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rebound-go/rebound/internal/command/learn"
	"github.com/rebound-go/rebound/internal/spec"
)

func learnCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "learn LOG",
		Short: "Write a scenario from a log of calls",
		Long: `Write a scenario from a log of calls: its load, latency, failure rate and incidents.

LOG is CSV, TSV, JSON lines or HAR, perhaps in gzip, or - for standard input. Each call needs
a time, a duration and a status. No URL, header or address is copied.`,
		Example: `  rebound learn access.log > scenario.yaml
  rebound learn calls.csv --duration wait --unit ms > scenario.yaml
  cat access.log.*.gz | rebound learn - > scenario.yaml`,
	}
	var opts learn.Options
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&opts.Time, "time", "", "the `COLUMN` of each call's time, by name or number; a.b is a field in an object")
	flags.StringVar(&opts.Duration, "duration", "", "the `COLUMN` of its duration")
	flags.StringVar(&opts.Status, "status", "", "the `COLUMN` of its status, or none if every call succeeded")
	choice := func(into *string, name, usage string) {
		flags.StringVar(into, name, "", usage+": "+spec.JoinOr(learn.Choices[name]))
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(learn.Choices[name], cobra.ShellCompDirectiveNoFileComp))
	}
	choice(&opts.Unit, "unit", "the `UNIT` of durations that are bare numbers")
	choice(&opts.TimeUnit, "time-unit", "the `UNIT` of times that are numbers but no Unix times")
	choice(&opts.TimeIs, "time-is", "which `EDGE` of a call its time is")
	choice(&opts.DateOrder, "date-order", "the `ORDER` of a date such as 01/02/2027")
	choice(&opts.Decimal, "decimal", "the decimal `MARK`")
	flags.BoolVar(&opts.SkipUnreadable, "skip-unreadable", false, "leave out rows that cannot be read, and count them")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 || len(args) == 0 && term.IsTerminal(int(os.Stdin.Fd())) {
			return errors.New("give one log: a file, or - for standard input, to which cat can join several")
		}
		name, log := "standard input", cmd.InOrStdin()
		if len(args) == 1 && args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer func() { _ = file.Close() }()
			name, log = args[0], file
		}
		result, err := learn.Read(name, log, opts)
		if err != nil {
			return err
		}
		for _, note := range result.Notes {
			fmt.Fprintln(cmd.ErrOrStderr(), "note:", note)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), result.Scenario)
		return err
	}
	return cmd
}
