package plot

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/rebound-go/rebound/backoff"
	"github.com/rebound-go/rebound/internal/command/chart"
)

// BackoffFields are the settings of [Backoff].
var BackoffFields = []Field{
	{"base", "1s", "the wait before the first retry"},
	{"factor", "2", "how fast exponential waits grow"},
	{"cap", "30s", "the longest wait"},
	{"attempts", "8", "attempts in all, the first included"},
	{"seed", "1", "the seed of the jitter"},
}

// The herd is clients that all fail at one moment, and again on each of their first retries.
const (
	herdClients = 1000
	herdRetries = 3
	herdSlots   = 100
)

// Backoffs is the same settings under six strategies.
type Backoffs struct {
	Strategies []Strategy `json:"strategies"`
	// SlotMs is the length of each slot of Arrivals.
	SlotMs float64 `json:"slotMs"`
}

// A Strategy is one client's waits, and when a thousand clients come back.
type Strategy struct {
	Name     string    `json:"name"`
	DelaysMs []float64 `json:"delaysMs"`
	TotalMs  float64   `json:"totalMs"`
	Arrivals []int     `json:"arrivals"`
	Later    int       `json:"later"` // retries that come after the last slot
}

// Backoff works out the waits. Its error is a FieldErrors.
func Backoff(fields map[string]string) (*Backoffs, error) {
	f := newForm(BackoffFields, fields)
	base, factor, limit := f.duration("base"), f.number("factor", 1, 10), f.duration("cap")
	retries, seed := f.count("attempts", 2, 30)-1, uint64(f.count("seed", 0, math.MaxInt32))
	if f.err() == nil && limit < base {
		f.errors["cap"] = "the cap must be at least the base"
	}
	if err := f.err(); err != nil {
		return nil, err
	}
	schedules := []backoff.Schedule{
		{}, {Growth: backoff.Linear}, {Multiplier: factor},
		{Multiplier: factor, Jitter: backoff.Full()}, {Multiplier: factor, Jitter: backoff.Equal()}, {Jitter: backoff.Decorrelated()},
	}
	var span time.Duration // of the strategies without jitter
	for i := range schedules {
		schedules[i].Initial, schedules[i].Max = base, limit
		var total time.Duration
		for n := 1; n <= min(retries, herdRetries) && i < 3; n++ {
			total += schedules[i].Wait(n, 0, 0)
		}
		span = max(span, total)
	}
	out := &Backoffs{SlotMs: roundUp(1.4*millis(span)) / herdSlots}
	for i, name := range []string{"Fixed", "Linear", "Exponential", "Full jitter", "Equal jitter", "Decorrelated jitter"} {
		s, waits := Strategy{Name: name, Arrivals: make([]int, herdSlots)}, schedules[i].StartSeeded(seed<<8|uint64(i))
		for range retries {
			wait := millis(waits.Next())
			s.DelaysMs, s.TotalMs = append(s.DelaysMs, wait), s.TotalMs+wait
		}
		s.herd(schedules[i], min(retries, herdRetries), out.SlotMs, rand.New(rand.NewPCG(seed, uint64(i))))
		out.Strategies = append(out.Strategies, s)
	}
	return out, nil
}

// roundUp rounds to one significant digit.
func roundUp(n float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(n)))
	return math.Ceil(n/power) * power
}

func (s *Strategy) herd(schedule backoff.Schedule, retries int, slotMs float64, rng *rand.Rand) {
	for range herdClients {
		var at, last time.Duration
		for n := 1; n <= retries; n++ {
			last = schedule.Wait(n, last, rng.Float64())
			at += last
			if slot := int(millis(at)/slotMs + 1e-9); slot < herdSlots {
				s.Arrivals[slot]++
			} else {
				s.Later++
			}
		}
	}
}

// Charts returns the waits, and the herd.
func (b *Backoffs) Charts() []chart.Chart {
	waits := &chart.Lines{
		Title: "Delay before each retry", X: chart.Axis{Label: "Retry", Min: 1, Whole: true}, Y: chart.Axis{Label: "Delay", Time: true},
	}
	herd := &chart.Lanes{
		Title: "When 1,000 clients come back", X: chart.Axis{Label: "Time since they failed together", Max: b.SlotMs * herdSlots, Time: true},
	}
	for i, s := range b.Strategies {
		series := chart.Series{Key: chart.Key{Name: s.Name, Style: chart.Style(i)}}
		for n, delay := range s.DelaysMs {
			series.Points = append(series.Points, chart.Point{X: float64(n + 1), Y: delay, Tip: fmt.Sprintf("%s, retry %d: %s", s.Name, n+1, spell(delay))})
		}
		lane := chart.Lane{Name: s.Name, Note: fmt.Sprintf("peak %d in %s", slices.Max(s.Arrivals), spell(b.SlotMs))}
		if s.Later > 0 {
			lane.Note += fmt.Sprintf("; %d later", s.Later)
		}
		for slot, n := range s.Arrivals {
			if from := float64(slot) * b.SlotMs; n > 0 {
				lane.Bars = append(lane.Bars, chart.Item{From: from, To: from + b.SlotMs, Height: float64(n), Style: series.Style,
					Tip: fmt.Sprintf("%d retries in the %s from %s", n, spell(b.SlotMs), spell(from))})
			}
		}
		waits.Series, herd.Lanes = append(waits.Series, series), append(herd.Lanes, lane)
	}
	return []chart.Chart{waits, herd}
}

// Table gives each strategy's totals.
func (b *Backoffs) Table() Table {
	table := Table{{"Strategy", "Total wait", "Most retries in " + spell(b.SlotMs)}}
	for _, s := range b.Strategies {
		table = append(table, []string{s.Name, spell(s.TotalMs), strconv.Itoa(slices.Max(s.Arrivals))})
	}
	return table
}

// Waits gives each wait of each strategy, a row for each retry.
func (b *Backoffs) Waits() Table {
	table := Table{{"Retry"}}
	for n := range b.Strategies[0].DelaysMs {
		table = append(table, []string{strconv.Itoa(n + 1)})
	}
	for _, s := range b.Strategies {
		table[0] = append(table[0], s.Name)
		for n, delay := range s.DelaysMs {
			table[n+1] = append(table[n+1], spell(delay))
		}
	}
	return table
}
