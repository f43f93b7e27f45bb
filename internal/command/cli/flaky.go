package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rebound-go/rebound/internal/command/flaky"
	"github.com/rebound-go/rebound/internal/words"
)

func flakyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "flaky",
		Short: "Serve failures, to test a client against",
		Long: `Serve failures, to test a client against. The URL is printed first, and each
request is logged to stderr.

A script has one item for each request, and the last repeats:

  503                  a status
  503x3                the same, three times
  429:retry-after=2    with a Retry-After header
  200:delay=1.5s       after a delay
  reset                reset the connection
  stall                never answer
  stall-body           send half of the body, then stall
  truncate             send half of the body, then close`,
		Example: `  rebound flaky --script 503,503,503,200
  rebound flaky --script 'reset,429:retry-after=2,200:delay=1s' --loop
  rebound flaky --fail-rate 30% --seed 7 --listen 127.0.0.1:8080`,
		Args: noArguments,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	script := flags.String("script", "503,503,503,200", "the replies, as `ITEMS` joined by commas")
	loop := flags.Bool("loop", false, "start the script again at its end")
	rate := flags.String("fail-rate", "", "in place of a script, fail this `PERCENT` of requests at random")
	failure := flags.String("fail-with", "503", "the script `ITEM` that a random failure gets")
	seed := flags.Uint64("seed", 1, "the seed of the random failures")
	listen := addListen(cmd)
	asJSON := flags.Bool("json", false, "print the URL and the log to stdout, as lines of JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		var next func() *flaky.Step
		switch random := flags.Changed("fail-rate"); {
		case random && (flags.Changed("script") || *loop):
			return errors.New("give --script or --fail-rate, not both")
		case random:
			next, err = randomReplies(*rate, *seed, *failure)
		case flags.Changed("seed") || flags.Changed("fail-with"):
			return errors.New("--seed and --fail-with go with --fail-rate")
		default:
			var steps []flaky.Step
			if steps, err = flaky.ParseScript(*script); err != nil {
				return fmt.Errorf("--script: %w", err)
			}
			next = flaky.Scripted(steps, *loop)
		}
		if err != nil {
			return err
		}
		announce := func(url string) { fmt.Fprintln(cmd.OutOrStdout(), url) }
		log := func(e flaky.Entry) { fmt.Fprintln(cmd.ErrOrStderr(), logLine(e)) }
		if *asJSON {
			lines := json.NewEncoder(cmd.OutOrStdout())
			announce = func(url string) { _ = lines.Encode(map[string]string{"url": url}) }
			log = func(e flaky.Entry) { _ = lines.Encode(e) }
		}
		return serve(cmd.Context(), *listen, flaky.Handler(next, log), announce)
	}
	return cmd
}

func randomReplies(rate string, seed uint64, failure string) (func() *flaky.Step, error) {
	digits, percent := strings.CutSuffix(rate, "%")
	share, err := strconv.ParseFloat(digits, 64)
	if percent {
		share /= 100
	}
	if err != nil || !(share >= 0 && share <= 1) {
		return nil, fmt.Errorf("--fail-rate: %q is not from 0%% to 100%%; write, say, 30%% or 0.3", rate)
	}
	step, err := flaky.ParseStep(failure)
	if err != nil {
		return nil, fmt.Errorf("--fail-with: %w", err)
	}
	return flaky.Random(share, seed, step), nil
}

func logLine(e flaky.Entry) string {
	line := fmt.Sprintf("%d %s %s -> %s", e.N, e.Method, e.Path, e.Reply)
	if e.N > 1 {
		line += ", " + words.Millis(e.SinceLastMs) + " after the last"
	}
	if e.Bytes > 0 {
		line += fmt.Sprintf(", %d bytes", e.Bytes)
	}
	if e.IdempotencyKey != "" {
		line += fmt.Sprintf(", key %q", e.IdempotencyKey)
	}
	return line
}
