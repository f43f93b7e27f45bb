// Package studio is the engine behind the page: one function, JSON in and JSON
// out, that the server and the WebAssembly build both call. Every number, chart and
// line of code that the page shows comes from here.
package studio

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/chart"
	"github.com/rebound-go/rebound/internal/command/plot"
	"github.com/rebound-go/rebound/internal/spec"
)

// MaxRequest is the longest request, in bytes.
const MaxRequest = 128 << 10

type request struct {
	View  string `json:"view"`
	Width int    `json:"width"` // of a chart, in pixels
	draft        // views that have no text give only its Fields

	Policy     string `json:"policy"` // the builder's, for the other views
	Pinned     string `json:"pinned"`
	Target     string `json:"target"`
	TypeScript bool   `json:"typescript"`
}

// A response has Errors, by the name of the field, or a Result. With both, the result
// is for the part of the request that is valid.
type response struct {
	Errors plot.FieldErrors `json:"errors,omitempty"`
	Result any              `json:"result,omitempty"`
}

// Handle answers one request. A simulation or a search tells progress how much of it is done, from
// 0 to 1, and stops when the context ends.
func Handle(ctx context.Context, text []byte, progress func(done float64)) []byte {
	result, err := answer(ctx, text, progress)
	fields, ok := errors.AsType[plot.FieldErrors](err)
	if err != nil && !ok {
		fields = plot.FieldErrors{"request": err.Error()}
	}
	encoded, _ := json.Marshal(response{fields, result})
	return encoded
}

func answer(ctx context.Context, text []byte, progress func(float64)) (any, error) {
	var r request
	if len(text) > MaxRequest {
		return nil, errors.New("the request is longer than the limit of 128 KiB")
	}
	if err := json.Unmarshal(text, &r); err != nil {
		return nil, err
	}
	switch r.View {
	case "start":
		return start(), nil
	case "builder":
		return r.builder()
	case "backoff":
		return r.backoff()
	case "limits":
		return r.limits()
	case "doubleBurst":
		return r.doubleBurst()
	case "scenario":
		return r.scenario()
	case "sim":
		return r.simulate(ctx, progress)
	case "tune":
		return r.tune(ctx, progress)
	}
	return nil, errors.New("unknown view " + spec.Quote(r.View))
}

// start returns what the page needs before it can show anything.
func start() any {
	presets := map[string]string{}
	for _, name := range builtin.PresetNames() {
		steps, _ := builtin.Preset(name)
		presets[name] = steps.String()
	}
	defaults := func(lists ...[]plot.Field) map[string]string {
		values := map[string]string{}
		for _, list := range lists {
			for _, field := range list {
				values[field.Name] = field.Default
			}
		}
		return values
	}
	return map[string]any{"presets": presets, "scenarios": builtInScenarios(), "defaults": map[string]any{
		"backoff": defaults(plot.BackoffFields), "limits": defaults(plot.LimitFields, plot.FleetFields),
	}}
}

func (r *request) draw(charts []chart.Chart) []string {
	drawn := make([]string, len(charts))
	for i, c := range charts {
		drawn[i] = c.SVG(r.Width)
	}
	return drawn
}

func (r *request) backoff() (any, error) {
	b, err := plot.Backoff(r.Fields)
	if err != nil {
		return nil, err
	}
	return map[string]any{"charts": r.draw(b.Charts()), "tables": []plot.Table{b.Table(), b.Waits()}}, nil
}

func (r *request) limits() (any, error) {
	l, err := plot.Limit(r.Fields)
	if err != nil {
		return nil, err
	}
	steps, err := parseLine(r.Policy)
	if err != nil {
		return nil, err
	}
	fleet, err := l.Fleet(r.Fields, steps)
	if err != nil {
		return nil, err
	}
	return map[string]any{"charts": r.draw(l.Charts()), "tables": []plot.Table{l.Table()}, "fleet": fleet}, nil
}

func (r *request) doubleBurst() (any, error) {
	traffic, err := plot.DoubleBurst(r.Fields)
	if err != nil {
		return nil, err
	}
	return traffic, nil
}
