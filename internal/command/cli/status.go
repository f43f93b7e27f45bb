package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rebound-go/rebound/internal/command/status"
	"github.com/rebound-go/rebound/reboundadmin"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status URL",
		Short: "Show what a running service's policies are doing",
		Long: `Show what a running service's policies are doing, the worst first. URL is where
it serves package reboundadmin.`,
		Example: `  rebound status http://127.0.0.1:9090/
  rebound status http://127.0.0.1:9090/ --watch --find payments
  rebound status http://127.0.0.1:9090/ --json | jq -r .health`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give the admin's URL and no other argument, as in: rebound status http://127.0.0.1:9090/")
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	find := flags.String("find", "", "show only the policies, hosts and keys that have this `TEXT`")
	watch := flags.BoolP("watch", "w", false, "keep it current, until interrupted")
	interval := flags.Duration("interval", 2*time.Second, "the `TIME` between readings, with --watch")
	asJSON := flags.Bool("json", false, "print JSON; with --watch, a line for each reading")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := status.NewClient(args[0])
		switch {
		case err != nil:
			return err
		case flags.Changed("interval") && !*watch:
			return errors.New("--interval goes with --watch")
		case *interval < 100*time.Millisecond:
			return errors.New("--interval must be at least 100ms")
		}
		out := cmd.OutOrStdout()
		if *watch {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			return client.Watch(ctx, *find, *interval, (&watcher{out: out, asJSON: *asJSON}).show)
		}
		report, err := client.Read(cmd.Context(), *find)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return status.WriteJSON(out, report, "  ")
		}
		if *find != "" && len(report.Policies)+len(report.Unused) == 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), "rebound: no policy, host or key has that text")
		}
		_, err = io.WriteString(out, status.Format(report, styleFor(out).health))
		return err
	}
	return cmd
}

func (s style) health(h reboundadmin.Health, text string) string {
	switch h {
	case reboundadmin.Failing:
		return s.red(text)
	case reboundadmin.Degraded:
		return s.yellow(text)
	case reboundadmin.Notice:
		return s.bold(text)
	default:
		return text
	}
}

// A watcher shows one reading after another: on a terminal in the same place, and elsewhere as a log.
type watcher struct {
	out    io.Writer
	asJSON bool
	last   *reboundadmin.Report
}

func (w *watcher) show(report *reboundadmin.Report, failure error) error {
	switch {
	case w.asJSON && failure != nil:
		return status.WriteJSON(w.out, map[string]any{"at": time.Now(), "error": failure.Error()}, "")
	case w.asJSON:
		return status.WriteJSON(w.out, report, "")
	}
	look := styleFor(w.out)
	redraws := look.colour || isTerminal(w.out) && os.Getenv("TERM") != "dumb" && runtime.GOOS != "windows"
	var text string
	if failure == nil {
		w.last, text = report, status.Format(report, look.health)
	} else {
		text = look.red("Lost touch") + " (" + time.Now().Format(time.TimeOnly) + "): " + failure.Error() + ". Still trying.\n"
	}
	if failure != nil && redraws && w.last != nil {
		text += "What follows is old, and may no longer be true.\n\n" + status.Format(w.last, style{}.health)
	}
	if !redraws {
		_, err := fmt.Fprintln(w.out, text)
		return err
	}
	if width, height, err := term.GetSize(int(w.out.(*os.File).Fd())); err == nil && width > 0 && height > 0 {
		text = fitScreen(text, width, height)
	}
	_, err := io.WriteString(w.out, "\x1b[H\x1b[2J"+text)
	return err
}

// fitScreen keeps the top of a text, where the worst is, from scrolling away.
func fitScreen(text string, width, height int) string {
	const more = "… and more; use --find, or leave out --watch"
	var kept strings.Builder
	room := height - 2 - len(more)/width
	for line := range strings.Lines(text) {
		room -= 1 + max(utf8.RuneCountInString(line)-2, 0)/width // colours count too, which errs on the safe side
		if room < 0 {
			return kept.String() + more + "\n"
		}
		kept.WriteString(line)
	}
	return text
}
