package docs

import (
	"os"
	"runtime"
	"testing"

	"github.com/rebound-go/rebound/internal/command/chart"
	"github.com/rebound-go/rebound/internal/command/sim"
)

func TestTheChartOfOverloadIsCurrent(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the chart is drawn on amd64, and other processors round differently")
	}
	text, _ := sim.BuiltIn("overload")
	scenario, err := sim.Parse("overload", text)
	if err != nil {
		t.Fatal(err)
	}
	report, err := sim.Run(scenario, sim.Options{})
	if err != nil {
		t.Fatal(err)
	}
	goodputAndLatency := chart.Sheet(report.Charts()[1:], 760)
	if *update {
		if err := os.WriteFile("overload.svg", []byte(goodputAndLatency), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if read(t, "overload.svg") != goodputAndLatency {
		t.Error("overload.svg is out of date; run make docs")
	}
}
