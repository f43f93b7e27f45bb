package cli

import (
	"github.com/spf13/cobra"

	"github.com/rebound-go/rebound/internal/profile"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of profile files, for editors",
		Example: "  rebound schema > rebound.schema.json",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := cmd.OutOrStdout().Write(profile.Schema())
			return err
		},
	}
}
