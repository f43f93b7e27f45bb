// Package chart draws charts as SVG, for the studio and for files, and as text for
// a terminal. Series differ by shape as well as by colour.
package chart

import (
	"math"
	"strconv"
)

// A Chart can be drawn at a width: in pixels as SVG, and in columns as text.
type Chart interface {
	SVG(width int) string
	Text(width int) string
}

// An Axis runs from zero, or from Min, to a round number at or past Max.
type Axis struct {
	Label    string
	Min, Max float64
	Time     bool // the values are milliseconds, shown in a unit that suits them
	Whole    bool // the values are counts
}

// A scale is an axis with its ticks worked out.
type scale struct {
	label       string
	from, to    float64
	step, shown float64 // between ticks, and the size of the unit shown
}

func (a Axis) scale(ticks int) scale {
	s := scale{label: a.Label, from: a.Min, shown: 1}
	if a.Time {
		unit := "ms"
		for _, u := range []struct {
			name        string
			size, least float64
		}{{"s", 1e3, 2e3}, {"min", 6e4, 9e5}, {"h", 36e5, 1.8e7}} {
			if a.Max >= u.least {
				unit, s.shown = u.name, u.size
			}
		}
		s.label += " (" + unit + ")"
	}
	span := (a.Max - a.Min) / s.shown
	if span <= 0 {
		span = 1
	}
	rough := span / float64(max(ticks, 2))
	power := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, multiple := range []float64{1, 2, 5, 10} {
		if s.step = multiple * power; s.step >= rough {
			break
		}
	}
	if a.Whole {
		s.step = max(s.step, 1)
	}
	s.to = s.from + math.Ceil(span/s.step-1e-9)*s.step*s.shown
	s.step *= s.shown
	return s
}

// share returns how far along the axis a value lies, from 0 to 1.
func (s scale) share(value float64) float64 { return min(max((value-s.from)/(s.to-s.from), 0), 1) }

func (s scale) eachTick(visit func(share float64, text string)) {
	for value := s.from; value <= s.to+s.step/2; value += s.step {
		visit(s.share(value), strconv.FormatFloat(math.Round(value/s.shown*1e6)/1e6, 'f', -1, 64))
	}
}

// A Style is a colour and a shape, by number. There are eight, and then they repeat.
type Style int

// The styles that carry a meaning.
const (
	Plain Style = 0
	Warn  Style = 1
	Good  Style = 2
	Bad   Style = 5
)

// The colours are for a white ground. A page overrides them by class.
var styles = [...]struct {
	colour, shape, dashes string
	symbol                rune
}{
	{"#2563c9", "m-4 -4h8v8h-8z", "", '■'},
	{"#b76e00", "m0 -5l5 9h-10z", "7 3", '▲'},
	{"#12805c", "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0 -8 0z", "", '●'},
	{"#8247d6", "m0 -5.5l5.5 5.5l-5.5 5.5l-5.5 -5.5z", "2 3", '◆'},
	{"#0b7f99", "m0 5l5 -9h-10z", "9 3 2 3", '▼'},
	{"#cf3349", "m0 -1.7l3 -3l1.7 1.7l-3 3l3 3l-1.7 1.7l-3 -3l-3 3l-1.7 -1.7l3 -3l-3 -3l1.7 -1.7z", "4 3", 'x'},
	{"#b5389a", "m-1.3 -5h2.6v3.7h3.7v2.6h-3.7v3.7h-2.6v-3.7h-3.7v-2.6h3.7z", "12 4", '+'},
	{"#667085", "m5 0l-9 5v-10z", "1 3", '▶'},
}

func (s Style) index() int { return int(s) % len(styles) }

// A Key is one entry of a legend.
type Key struct {
	Name  string
	Style Style
}

// A Point is a value, and what hovering over it says.
type Point struct {
	X, Y     float64
	Tip      string
	AfterGap bool // no line joins it to the point before
}
