package cli

import (
	"fmt"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/rebound-go/rebound/internal/command/studio/server"
)

func studioCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "studio",
		Short:   "Build a policy, see it, and copy the code, in a browser",
		Example: "  rebound studio\n  rebound studio --listen 127.0.0.1:7070 --no-open",
		Args:    noArguments,
	}
	listen := addListen(cmd)
	noOpen := cmd.Flags().Bool("no-open", false, "do not open a browser")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return serve(cmd.Context(), *listen, server.Handler(), func(url string) {
			if fmt.Fprintln(cmd.OutOrStdout(), url); !*noOpen && openBrowser(url) != nil {
				fmt.Fprintln(cmd.ErrOrStderr(), "rebound: no browser could be opened; open that address yourself")
			}
		})
	}
	return cmd
}

func openBrowser(url string) error {
	opener := exec.Command("xdg-open", url)
	switch runtime.GOOS {
	case "darwin":
		opener = exec.Command("open", url)
	case "windows":
		opener = exec.Command("rundll32", "url.dll,FileProtocolHandler", url)
	}
	err := opener.Start()
	if err == nil {
		go func() { _ = opener.Wait() }()
	}
	return err
}
