package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/command/mcp"
	"github.com/rebound-go/rebound/internal/words"
	"github.com/rebound-go/rebound/toolcall"
)

func mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp [flags] -- SERVER [ARGS...]",
		Short: "Guard an agent's tool server",
		Long: `Stand between an agent and a stdio MCP server. Tool calls run under the policy, with
state for each tool, and a server that dies or hangs is started again.

Only tools that declare themselves read-only or idempotent are repeated. Others
still get the time limits, the breaker and the limiter.`,
		Example: `  rebound mcp -p 'TIMEOUT(30s) > RETRY(3, jitter:full) > CB(50%)' -- npx some-mcp-server
  rebound mcp -f rebound.yaml --tool-profile crawl=slow --retry-tool search -- python server.py`,
		Annotations: map[string]string{wraps: "yes"},
	}
	var rules toolcall.Rules
	source, flags := addSource(cmd), cmd.Flags()
	flags.SetInterspersed(false)
	profiles := flags.StringArray("tool-profile", nil, "give a tool its own profile from -f, as `TOOL=PROFILE`")
	flags.StringArrayVar(&rules.Retry, "retry-tool", nil, "repeat the tool with this `NAME`, although it does not say that it may be")
	flags.StringArrayVar(&rules.NoRetry, "no-retry-tool", nil, "never repeat the tool with this `NAME`")
	match := addRetryMatch(cmd, "retry a tool's error if its text matches `REGEXP`, in place of the usual rule")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) == 0 {
			return errors.New("give the server's command, as in: rebound mcp -- npx some-mcp-server")
		}
		if rules.Match, err = match(); err != nil {
			return err
		}
		if err := source.toolPolicies(&rules, *profiles); err != nil {
			return err
		}
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // an agent that has gone must not leave the server unwatched
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		err = mcp.Run(ctx, &rules, args, os.Stdin, cmd.OutOrStdout())
		if exited, ok := errors.AsType[*mcp.ExitError](err); ok {
			fmt.Fprintln(cmd.ErrOrStderr(), "rebound:", exited)
			return exitStatus(exited.Status)
		}
		return err
	}
	return cmd
}

func (s *source) toolPolicies(rules *toolcall.Rules, assignments []string) (err error) {
	build := func(from *source) (*rebound.Policy, error) {
		steps, err := from.steps()
		if err != nil {
			return nil, err
		}
		return rebound.Parse(steps.String(), rebound.OnRetry(func(e rebound.Event) {
			fmt.Fprintf(os.Stderr, "rebound: tool %q: attempt %d failed (%v); retrying in %s\n", e.Method, e.Attempt, e.Err, words.Millis(e.Delay.Seconds()*1000))
		}))
	}
	rules.ByTool = map[string]*rebound.Policy{}
	for _, assignment := range assignments {
		tool, name, ok := strings.Cut(assignment, "=")
		if !ok || len(s.files) == 0 {
			return fmt.Errorf("--tool-profile %q: write TOOL=PROFILE, and give the file of profiles with -f", assignment)
		}
		if rules.ByTool[tool], err = build(&source{files: s.files, profiles: []string{name}}); err != nil {
			return err
		}
	}
	rules.Policy, err = build(s)
	return err
}
