// Package cli is the rebound command.
package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rebound-go/rebound/internal/command/runner"
)

// version is set by the linker in a release.
var version string

const exitUsage = 2

// exitStatus is the error of a command that has said all that it has to say.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// wraps marks a command that runs another, whose exit statuses it must leave free.
const wraps = "wraps"

// Main runs the command, and returns the status to exit with.
func Main(args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "rebound",
		Short: "Keep calls working when the other side fails",
		Long: `Rebound keeps calls working when the other side fails. One line states a policy:

  TIMEOUT(3s) > RETRY(3) > CB(50%)

A policy comes from -p LINE, --preset NAME, or -f FILE [--profile NAME].`,
		Example: `  rebound explain -p 'TIMEOUT(3s) > RETRY(3) > CB(50%)'
  rebound check -f rebound.yaml
  rebound run -p 'RETRY(4, backoff:2, jitter:full)' -- curl -fsS https://example.com`,
		Version:       currentVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(runCommand(), explainCommand(), checkCommand(), flakyCommand(), genCommand(), plotCommand(), simCommand(), studioCommand(), mcpCommand(), schemaCommand())
	root.AddCommand(proxyCommand())
	root.AddCommand(statusCommand(), forceCommand())
	root.AddCommand(learnCommand())
	root.AddCommand(tuneCommand(), forwardCommand())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	fmt.Fprintln(stderr, "rebound:", strings.TrimPrefix(err.Error(), "rebound: "))
	if cmd.Annotations[wraps] != "" {
		return runner.ExitOwnError
	}
	return exitUsage
}

func currentVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// noArguments refuses arguments, and shows where a policy or a file goes.
func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	hint := "see " + cmd.CommandPath() + " --help"
	if cmd.Flags().Lookup("policy") != nil {
		hint = "give a line with -p, in quotes, a preset with --preset, or a file with -f"
	}
	return fmt.Errorf("unexpected argument %q; %s", args[0], hint)
}

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
