// Overload offers a server three times what it can serve, with and without BULKHEAD(auto), and prints what
// its callers get. The server is a second process with one processor, and all traffic stays on loopback.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"text/tabwriter"
	"time"
)

const (
	guard    = "BULKHEAD(auto)"
	overload = 3
)

func main() {
	serveIfAsked()
	work := flag.Duration("work", 20*time.Millisecond, "the processor time that a request takes")
	length := flag.Duration("for", 15*time.Second, "the length of each of the three runs")
	flag.Parse()
	if err := compare(context.Background(), os.Stdout, *work, *length); err != nil {
		log.Fatal(err)
	}
}

func compare(ctx context.Context, out io.Writer, work, length time.Duration) error {
	if work < 500*time.Microsecond || work > patience/10 {
		return fmt.Errorf("-work is %v, and must be from 500µs to %v", work, patience/10)
	}
	fmt.Fprintf(out, "Each request burns %v, and callers leave after %v. Three runs of %v follow.\n\n", work, patience, length)
	hashes := hashesIn(work)
	peak, err := measure(ctx, settings{Hashes: hashes}, length, keepBusy)
	if err != nil {
		return err
	}
	if len(peak.latencies) == 0 {
		return errors.New("no request was served in the first run: raise -for")
	}

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\toffered/s\tserved/s\tof peak\trefused/s\tmedian\tserver's CPU\tuseful CPU\tserved per CPU, of peak")
	row := func(name string, r *run) {
		served, seconds := float64(len(r.latencies)), length.Seconds()
		ofPeak := 100 * served / float64(len(peak.latencies))
		fmt.Fprintf(table, "%s\t%.0f\t%.0f\t%.0f%%\t%.0f\t%v\t%.0f%%\t%.0f%%\t%.0f%%\n", name,
			float64(r.offered)/seconds, served/seconds, ofPeak, float64(r.refused)/seconds, r.median().Round(100*time.Microsecond),
			100*r.cpu.Seconds()/seconds, 100*served*work.Seconds()/r.cpu.Seconds(), ofPeak*peak.cpu.Seconds()/r.cpu.Seconds())
	}
	row("peak", peak)
	rate := overload * float64(len(peak.latencies)) / length.Seconds()
	for _, side := range []struct{ name, policy string }{{"no guard", ""}, {guard, guard}} {
		r, err := measure(ctx, settings{Hashes: hashes, Policy: side.policy}, length, atRate(rate))
		if err != nil {
			return err
		}
		row(side.name, r)
	}
	return table.Flush()
}
