package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/rebound-go/rebound/internal/command/status"
	"github.com/rebound-go/rebound/reboundadmin"
)

const longestToken = 4 << 10

func forceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "force URL open|closed|reset NAME [HOST|KEY]",
		Short: "Force or reset a running service's breakers",
		Long: `Force or reset a running service's breakers. URL is where it serves package
reboundadmin. The token comes from REBOUND_ADMIN_TOKEN or --token-file.

  open      refuse every call
  closed    admit every call, however many fail
  reset     end any forcing, close, and count afresh

NAME is a policy, as rebound status shows it. After it may come a host, with or
without its port, or a key's hash. A host or a hash alone means that one under
every policy. Forcing acts on that one process, until it is reset or restarted.`,
		Example: `  rebound force http://127.0.0.1:9090/ open payments
  rebound force http://127.0.0.1:9090/ open payments api.example.com
  rebound force http://127.0.0.1:9090/ reset payments --token-file /run/secrets/admin`,
		Args: func(_ *cobra.Command, args []string) error {
			// An empty host, as from a variable that is not set, would mean the whole policy.
			if len(args) < 3 || len(args) > 4 || !slices.Contains([]string{"open", "closed", "reset"}, args[1]) || slices.Contains(args, "") {
				return errors.New("give the admin's URL, then open, closed or reset, then a policy and perhaps a host; see rebound force --help")
			}
			return nil
		},
	}
	tokenFile := cmd.Flags().String("token-file", "", "read the token from this `FILE`")
	asJSON := cmd.Flags().Bool("json", false, "print the result as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := status.NewClient(args[0])
		if err != nil {
			return err
		}
		token, err := forceToken(*tokenFile)
		if err != nil {
			return err
		}
		order := reboundadmin.Order{To: args[1], Name: args[2]}
		if len(args) == 4 {
			order.Key = args[3]
		}
		result, err := client.Force(cmd.Context(), token, order)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return status.WriteJSON(cmd.OutOrStdout(), result, "  ")
		}
		for _, done := range result.Done {
			fmt.Fprintln(cmd.OutOrStdout(), status.Text(done))
		}
		for _, note := range result.Notes {
			fmt.Fprintln(cmd.ErrOrStderr(), "rebound:", status.Text(note))
		}
		return nil
	}
	return cmd
}

// forceToken takes no token as an argument, which every user of the machine could read.
func forceToken(path string) (string, error) {
	token, from := os.Getenv("REBOUND_ADMIN_TOKEN"), "REBOUND_ADMIN_TOKEN"
	if path != "" {
		file, err := os.Open(path)
		if err != nil {
			return "", fmt.Errorf("--token-file: %w", err)
		}
		defer func() { _ = file.Close() }()
		content, err := io.ReadAll(io.LimitReader(file, longestToken+1))
		if err != nil {
			return "", fmt.Errorf("--token-file: %w", err)
		}
		token, from = strings.TrimPrefix(string(content), "\uFEFF"), path
	}
	switch trimmed := strings.TrimSpace(token); {
	case trimmed == "" && path == "":
		return "", errors.New("set REBOUND_ADMIN_TOKEN to the admin's token, or give --token-file")
	case trimmed == "" || len(token) > longestToken || strings.ContainsFunc(trimmed, unicode.IsControl):
		return "", fmt.Errorf("%s must hold the token alone, on one line of at most 4 KiB", from)
	default:
		return trimmed, nil
	}
}
