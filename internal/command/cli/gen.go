package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/rebound-go/rebound/internal/command/gen"
	"github.com/rebound-go/rebound/internal/spec"
)

func genCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gen TARGET",
		Short: "Write a policy as code or configuration",
		Long: `Write a policy as code or configuration, to stdout.

  fetch   an ES module for fetch or node-fetch
  axios   an ES module for axios, on axios-retry
  js      an ES module for any async call
  go      an http.RoundTripper, on the standard library alone
  grpc    a gRPC service config
  envoy   the retry policy of an Envoy route

What a target cannot express is refused, unless --lossy is given.`,
		Example: `  rebound gen fetch --preset standard > retry.mjs
  rebound gen axios -p 'TIMEOUT(5s) > RETRY(4, backoff:2, jitter:full)' --typescript > client.ts
  rebound gen go -f rebound.yaml --profile production --package api --lossy > retry.go`,
		ValidArgs: gen.Targets,
	}
	var opts gen.Options
	source, flags := addSource(cmd), cmd.Flags()
	flags.BoolVar(&opts.TypeScript, "typescript", false, "write TypeScript")
	flags.BoolVar(&opts.CommonJS, "cjs", false, "write CommonJS")
	flags.StringVar(&opts.Package, "package", "", "the `NAME` of the Go package (default main)")
	flags.BoolVar(&opts.Lossy, "lossy", false, "leave out or approximate what the target cannot express")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New("give one target: " + spec.JoinOr(gen.Targets))
		}
		steps, err := source.steps()
		if err != nil {
			return err
		}
		out, err := gen.Generate(args[0], steps, opts)
		if _, ok := errors.AsType[*gen.Inexpressible](err); ok {
			return fmt.Errorf("%w; change the policy, or give --lossy to leave it out or approximate it", err)
		} else if err != nil {
			return err
		}
		for _, loss := range out.Losses {
			fmt.Fprintln(cmd.ErrOrStderr(), "rebound: not as in the policy:", loss)
		}
		for _, note := range out.Notes {
			fmt.Fprintln(cmd.ErrOrStderr(), "rebound: note:", note)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), out.Code)
		return err
	}
	return cmd
}
