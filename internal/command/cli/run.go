package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rebound-go/rebound/internal/command/runner"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARGS...]",
		Short: "Run a command under a policy",
		Long: `Run a command under a policy, with no shell.

Each attempt gets the same input, and REBOUND_ATTEMPT in its environment. When
stdout is not a terminal, only the last attempt's output is written.

The exit status is the last attempt's, or 124 after a time limit, 125 for an error
of Rebound's own, 126 if the command cannot be run and 127 if it is not found.`,
		Example: `  rebound run -- curl -fsS https://example.com/data.json | jq .
  rebound run -p 'TIMEOUT(30s) > RETRY(5, backoff:2, exit:7|28|124)' -- curl -fsSO https://example.com/big.tar
  rebound run --stream --retry-match 'connection (reset|refused)' -- make deploy`,
		Annotations: map[string]string{wraps: "yes"},
	}
	var cfg runner.Config
	source, flags := addSource(cmd), cmd.Flags()
	flags.SetInterspersed(false) // what follows the command's name is the command's
	match := addRetryMatch(cmd, "retry only failures with a line of stdout or stderr that matches `REGEXP`")
	grace := flags.String("grace", "10s", "at a time limit, the `DURATION` from TERM to KILL, or forever")
	limit := flags.String("spool-limit", "2GiB", "the `SIZE` of piped input, or of held output, past which there is no retry")
	flags.BoolVar(&cfg.Stream, "stream", false, "pass on every attempt's output at once")
	flags.BoolVar(&cfg.ShowFailed, "show-failed", false, "print the output of retried attempts to stderr")
	flags.BoolVarP(&cfg.Quiet, "quiet", "q", false, "say nothing of retries")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		if cfg.Args = args; len(args) == 0 {
			return errors.New("give the command to run, as in: rebound run -- curl -fsS URL")
		}
		if cfg.Steps, err = source.steps(); err != nil {
			return err
		}
		if cfg.RetryMatch, err = match(); err != nil {
			return err
		}
		if cfg.Grace = seam.Forever; !strings.EqualFold(*grace, "forever") {
			if cfg.Grace, err = spec.ParseDuration(*grace); err != nil {
				return fmt.Errorf("--grace: %w", err)
			}
		}
		if cfg.SpoolLimit, err = parseSize(*limit); err != nil {
			return fmt.Errorf("--spool-limit: %w", err)
		}
		return exitStatus(runner.Run(cfg))
	}
	return cmd
}

// forwardCommand is for rebound run alone to start.
func forwardCommand() *cobra.Command {
	cmd := &cobra.Command{Use: runner.ForwardCommand, Hidden: true, Args: noArguments}
	var f runner.Forwarder
	cmd.Flags().BoolVar(&f.Backlog, "backlog", false, "first copy descriptor 3")
	cmd.Flags().BoolVar(&f.Preview, "preview", false, "take nothing from stdin until stdout is read")
	cmd.Flags().IntVar(&f.Shown, "shown", 0, "how many bytes of stdin are already in stdout")
	cmd.RunE = func(*cobra.Command, []string) error { return f.Run() }
	return cmd
}

func parseSize(text string) (int64, error) {
	digits := strings.TrimRight(text, " KMGiBkmgb")
	shift, known := map[string]int{"": 0, "b": 0, "kib": 10, "mib": 20, "gib": 30}[strings.ToLower(strings.TrimSpace(text[len(digits):]))]
	n, err := strconv.ParseUint(digits, 10, 63-shift)
	if err != nil || !known {
		return 0, fmt.Errorf("%q is not a whole number of B, KiB, MiB or GiB", text)
	}
	return int64(n) << shift, nil
}

// addRetryMatch adds the flag, and returns the way to read it. The pattern is nil if it was not given.
func addRetryMatch(cmd *cobra.Command, usage string) func() (*regexp.Regexp, error) {
	text := cmd.Flags().String("retry-match", "", usage)
	return func() (*regexp.Regexp, error) {
		if !cmd.Flags().Changed("retry-match") {
			return nil, nil
		}
		pattern, err := regexp.Compile(*text)
		if err != nil {
			return nil, fmt.Errorf("--retry-match: %w", err)
		}
		return pattern, nil
	}
}
