package chart

import (
	"encoding/xml"
	"errors"
	"io"
	"strings"
	"testing"
)

func TestAxesEndOnARoundNumberInAUnitThatSuits(t *testing.T) {
	for want, axis := range map[string]Axis{
		" (ms) 0 200 400 600 800": {Max: 750, Time: true},
		" (s) 0 2 4 6 8":          {Max: 7000, Time: true},
		" (min) 0 10 20 30":       {Max: 30 * 60e3, Time: true},
		" 1 2 3":                  {Min: 1, Max: 3, Whole: true},
		" 0 0.1 0.2 0.3":          {Max: 0.3},
		" 0 0.2 0.4 0.6 0.8 1":    {},
	} {
		s := axis.scale(5)
		got := s.label
		if s.eachTick(func(_ float64, text string) { got += " " + text }); got != want {
			t.Errorf("%+v: %q", axis, got)
		}
	}
}

func TestUsersTextStaysTextAtAnyWidth(t *testing.T) {
	const name = "<script>\"&\x1b[2J\x00\xff"
	items := []Item{{From: 1, To: 2, Height: 3, Tip: name}}
	charts := []Chart{
		&Lines{Title: name, Series: []Series{{Key{name, 9}, []Point{{X: 1, Y: 2, Tip: name}}}, {}}, Bands: []Band{{0, 1, name}}},
		&Lanes{Title: name, X: Axis{Max: 2}, Legend: []Key{{name, 1}}, Lanes: []Lane{{name, name, items, items, items}, {}}},
		&Lines{}, &Lanes{},
	}
	for _, width := range []int{-1, 375, 1 << 40} {
		svg := Sheet(charts, width)
		for decoder := xml.NewDecoder(strings.NewReader(svg)); ; {
			token, err := decoder.Token()
			if errors.Is(err, io.EOF) {
				break
			}
			if start, ok := token.(xml.StartElement); err != nil || ok && start.Name.Local == "script" || strings.Contains(svg, "NaN") || strings.Contains(svg, "%!") {
				t.Fatalf("%v in %s", err, svg)
			}
		}
	}
	for _, c := range charts {
		if text := c.Text(0) + c.Text(80); strings.ContainsAny(text, "\x1b\x00") {
			t.Errorf("%q", text)
		}
	}
}

func TestALineBreaksAtAGap(t *testing.T) {
	points := []Point{{X: 0}, {X: 1}, {X: 5, AfterGap: true}, {X: 6}}
	if svg := (&Lines{Series: []Series{{Points: points}}}).SVG(400); strings.Count(svg, "<polyline") != 2 {
		t.Error(svg)
	}
}
