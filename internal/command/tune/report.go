package tune

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/plot"
	"github.com/rebound-go/rebound/internal/command/sim"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
)

const (
	// reportSeeds are the scenario's own and those that follow it.
	reportSeeds = 3
	// mostPresent is how many of the user's lines are compared.
	mostPresent = 16
)

// A Result is the best line, and how it fares on seeds that had no part in choosing it.
type Result struct {
	Policy string `json:"policy"`
	// Met is false if the line misses some scenario's expect. It is then the nearest.
	Met       bool      `json:"met"`
	Steps     []Earning `json:"steps"`
	Scenarios []Outcome `json:"scenarios"`
	// Notes are whole sentences: what the search assumed, and what to know before using the line.
	Notes []string `json:"notes"`
}

// An Outcome is the tuned line, and then the others, in one scenario behind one guard.
type Outcome struct {
	Name       string   `json:"name"`
	Seeds      []uint64 `json:"seeds"`
	PatienceMs int64    `json:"patienceMs"`
	Policies   []Row    `json:"policies"`
}

// A Row is one line's means over the seeds.
type Row struct {
	Name   string `json:"name"`
	Policy string `json:"policy"`
	Means
	KeptWithoutFaults float64   `json:"keptWithoutFaults"`
	Expect            *sim.Gate `json:"expect,omitempty"` // on the seed that is farthest from it
}

// Means are a line's figures over several runs.
type Means struct {
	Kept            float64  `json:"kept"`            // percent of the calls
	RequestsPerCall float64  `json:"requestsPerCall"` // that reach the last tier
	P99Ms           *float64 `json:"p99Ms"`           // nil if no call succeeded
	CutShort        bool     `json:"cutShort,omitempty"`
}

// An Earning is what one step of the line is for.
type Earning struct {
	Step    string `json:"step"`
	Without *Means `json:"without,omitempty"` // over all the scenarios; DEADLINE has none
	Text    string `json:"text"`
}

// A trial is one line on the report's seeds.
type trial struct {
	sim.Policy
	runs [][]sim.Figures // by situation, and then by seed
	calm []sim.Figures   // by situation
}

func (t *tuner) report(best spec.Policy, present []sim.Policy) *Result {
	trials := []trial{{Policy: sim.Policy{Name: "tuned", Steps: best}}}
	for _, p := range present {
		same := func(other trial) bool { return other.Name == p.Name && other.Steps.String() == p.Steps.String() }
		if len(trials) <= mostPresent && !slices.ContainsFunc(trials, same) {
			trials = append(trials, trial{Policy: p})
		}
	}
	for _, name := range builtin.PresetNames() {
		steps, _ := builtin.Preset(name)
		if !slices.ContainsFunc(trials, func(other trial) bool { return other.Name == name && other.Steps.String() == steps.String() }) {
			trials = append(trials, trial{Policy: sim.Policy{Name: name, Steps: steps}})
		}
	}
	shown := len(trials)
	for i := 1; i < len(best); i++ {
		trials = append(trials, trial{Policy: sim.Policy{Steps: without(best, i)}})
	}
	t.runAll(trials, shown)

	r := &Result{Policy: best.String(), Met: true, Notes: t.notes(trials[:shown])}
	for i, s := range t.situations {
		outcome := s.outcome(i, trials[:shown])
		if gate := outcome.Policies[0].Expect; gate != nil && !gate.Met {
			r.Met = false
		}
		r.Scenarios = append(r.Scenarios, outcome)
	}
	r.Steps = []Earning{{Step: best[0].String(), Text: "bounds every call, waits included"}}
	for i, shorter := range trials[shown:] {
		r.Steps = append(r.Steps, t.earning(best[i+1], &trials[0], &shorter))
	}
	return r
}

// runAll fills in the trials' figures. Those that are shown also run without the faults.
func (t *tuner) runAll(trials []trial, shown int) {
	type run struct {
		scenario *sim.Scenario
		steps    spec.Policy
		into     *sim.Figures
	}
	var runs []run
	for n := range trials {
		tr := &trials[n]
		tr.runs, tr.calm = make([][]sim.Figures, len(t.situations)), make([]sim.Figures, len(t.situations))
		for i, s := range t.situations {
			tr.runs[i] = make([]sim.Figures, reportSeeds)
			for seed := range tr.runs[i] {
				runs = append(runs, run{reseeded(s.Scenario, uint64(seed)), tr.Steps, &tr.runs[i][seed]})
			}
			if n < shown && s.Faults != nil {
				runs = append(runs, run{withoutFaults(s.Scenario), tr.Steps, &tr.calm[i]})
			}
		}
	}
	t.progress.stage(1, len(runs))
	each(len(runs), func(i int) {
		if t.ctx.Err() == nil {
			*runs[i].into = t.lab.Measure(t.ctx, runs[i].scenario, runs[i].steps, sim.Probe{})
			t.progress.count()
		}
	})
}

func (s situation) outcome(i int, trials []trial) Outcome {
	o := Outcome{Name: s.name, PatienceMs: s.Load.Patience.Milliseconds()}
	for n := range uint64(reportSeeds) {
		o.Seeds = append(o.Seeds, s.Seed+n)
	}
	for _, tr := range trials {
		row := Row{Name: tr.Name, Policy: tr.Steps.String(), Means: meansOf(tr.runs[i]), Expect: s.gate(tr.Name, tr.runs[i])}
		if row.KeptWithoutFaults = row.Kept; s.Faults != nil {
			row.KeptWithoutFaults = meansOf(tr.calm[i : i+1]).Kept
		}
		o.Policies = append(o.Policies, row)
	}
	return o
}

// gate judges the run that is farthest from expect. It returns nil if nothing is expected.
func (s situation) gate(name string, runs []sim.Figures) *sim.Gate {
	if s.Expect == nil {
		return nil
	}
	worst := runs[0]
	for _, f := range runs[1:] {
		if distance(s.Expect, f) > distance(s.Expect, worst) {
			worst = f
		}
	}
	return s.Expect.Gate(name, worst)
}

func meansOf(runs []sim.Figures) (m Means) {
	var p99, timed float64
	for _, f := range runs {
		m.Kept += 100 - lost(f)
		m.RequestsPerCall += f.Reached / max(f.Calls, 1)
		m.CutShort = m.CutShort || f.CutShort
		if f.P99Ms != nil {
			p99, timed = p99+*f.P99Ms, timed+1
		}
	}
	mean := func(sum, count float64) float64 { return math.Round(sum/count*1000) / 1000 }
	if m.Kept, m.RequestsPerCall = mean(m.Kept, float64(len(runs))), mean(m.RequestsPerCall, float64(len(runs))); timed > 0 {
		m.P99Ms = new(mean(p99, timed))
	}
	return m
}

func (tr *trial) means() Means { return meansOf(slices.Concat(tr.runs...)) }

// earning says what a line gains from a step, by how it fares without.
func (t *tuner) earning(step *spec.Step, whole, shorter *trial) Earning {
	with, without := whole.means(), shorter.means()
	var gains []string
	if points := with.Kept - without.Kept; points >= 0.005 {
		gains = append(gains, fmt.Sprintf("keeps %.2f points more of the calls", points))
	}
	if without.RequestsPerCall-with.RequestsPerCall >= 0.01 {
		gains = append(gains, fmt.Sprintf("cuts the requests for each call from %.2f to %.2f", without.RequestsPerCall, with.RequestsPerCall))
	}
	if with.P99Ms != nil && without.P99Ms != nil && *with.P99Ms < 0.95**without.P99Ms {
		gains = append(gains, fmt.Sprintf("cuts p99 from %s to %s", words.Millis(*without.P99Ms), words.Millis(*with.P99Ms)))
	}
	if from, to := shorter.peak(), whole.peak(); from > 1.1*to {
		gains = append(gains, fmt.Sprintf("cuts the busiest ten seconds' requests for each call from %.1f to %.1f", from, to))
	}
	if t.meets(whole) && !t.meets(shorter) {
		gains = append(gains, "is needed to meet expect")
	}
	if gains == nil {
		gains = []string{"helped a little in the search, but makes no clear difference on these seeds"}
	}
	return Earning{step.String(), &without, strings.Join(gains, ", and ")}
}

func (tr *trial) peak() (most float64) {
	for _, f := range slices.Concat(tr.runs...) {
		most = max(most, f.Peak)
	}
	return most
}

func (t *tuner) meets(tr *trial) bool {
	for i, s := range t.situations {
		if gate := s.gate("", tr.runs[i]); gate != nil && !gate.Met {
			return false
		}
	}
	return true
}

// Title names the scenario and the seeds.
func (o *Outcome) Title() string {
	return fmt.Sprintf("%s, on seeds %d to %d, which the search did not use", o.Name, o.Seeds[0], o.Seeds[len(o.Seeds)-1])
}

// Table gives each line's figures.
func (o *Outcome) Table() plot.Table {
	percent := func(n float64) string { return fmt.Sprintf("%.2f%%", math.Floor(n*100+1e-6)/100) }
	table := plot.Table{{"Policy", "Kept", "Requests a call", "p99", "Kept with no faults"}}
	if o.Policies[0].Expect != nil {
		table[0] = append(table[0], "Expect")
	}
	for _, p := range o.Policies {
		row := []string{p.Name, percent(p.Kept), fmt.Sprintf("%.2f", p.RequestsPerCall), "-", percent(p.KeptWithoutFaults)}
		if p.P99Ms != nil {
			row[3] = words.Millis(*p.P99Ms)
		}
		if p.CutShort {
			row[1] = "cut short"
		}
		if p.Expect != nil {
			row = append(row, map[bool]string{true: "met", false: "missed"}[p.Expect.Met])
		}
		table = append(table, row)
	}
	return table
}

// Misses returns a sentence, with no full stop, for each figure of expect that the tuned line misses.
func (r *Result) Misses() (all []string) {
	for _, o := range r.Scenarios {
		if gate := o.Policies[0].Expect; gate != nil {
			for _, miss := range gate.Misses {
				all = append(all, "In "+o.Name+", on the worst seed, "+miss.Text)
			}
		}
	}
	return all
}
