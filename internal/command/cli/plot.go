package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rebound-go/rebound/internal/command/chart"
	"github.com/rebound-go/rebound/internal/command/plot"
)

// A figure is a result that has charts and a table, and prints as JSON.
type figure interface {
	Charts() []chart.Chart
	Table() plot.Table
}

func plotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plot backoff|limit",
		Short: "Chart backoff strategies or rate limiters side by side",
		Example: `  rebound plot backoff --base 200ms --cap 10s
  rebound plot limit --burst 5 --start 90 --rate 25 --svg double-burst.svg`,
		RunE: func(*cobra.Command, []string) error { return errors.New("say what to plot: backoff or limit") },
	}
	cmd.AddCommand(
		plotOf("backoff", "Chart the waits of six strategies, and when 1,000 clients come back", plot.BackoffFields,
			func(fields map[string]string) (figure, error) { return plot.Backoff(fields) }),
		plotOf("limit", "Chart four rate limiters on the same traffic", plot.LimitFields,
			func(fields map[string]string) (figure, error) { return plot.Limit(fields) }),
	)
	return cmd
}

func plotOf(name, short string, fields []plot.Field, compute func(map[string]string) (figure, error)) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: noArguments}
	cmd.Flags().SortFlags = false
	for _, field := range fields {
		cmd.Flags().String(field.Name, field.Default, field.Help)
	}
	show := addFigureOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		values := map[string]string{}
		for _, field := range fields {
			values[field.Name], _ = cmd.Flags().GetString(field.Name)
		}
		result, err := compute(values)
		if err != nil {
			return err
		}
		return show(result, "")
	}
	return cmd
}

// addFigureOutput adds --svg and --json, and returns the way to obey them. The
// closing text follows the table.
func addFigureOutput(cmd *cobra.Command) (show func(f figure, closing string) error) {
	svg := cmd.Flags().String("svg", "", "write the charts to `FILE`")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return func(f figure, closing string) error {
		w := cmd.OutOrStdout()
		if *svg != "" {
			if err := os.WriteFile(*svg, []byte(chart.Sheet(f.Charts(), 760)), 0o666); err != nil {
				return err
			}
		}
		if *asJSON {
			return writeJSON(w, f)
		}
		for _, c := range f.Charts() {
			if *svg == "" {
				fmt.Fprintln(w, c.Text(columns(w)))
			}
		}
		if err := printTable(w, f.Table()); err != nil {
			return err
		}
		_, err := io.WriteString(w, closing)
		return err
	}
}

func printTable(w io.Writer, rows plot.Table) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = printable(row[i])
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

func columns(w io.Writer) int {
	if file, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return min(width, 120)
		}
	}
	return 80
}
