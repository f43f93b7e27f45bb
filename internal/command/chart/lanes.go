package chart

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Lanes is rows of events on one time axis, whose Max must be given.
type Lanes struct {
	Title  string
	X      Axis
	Legend []Key
	Lanes  []Lane
	// Slim puts each name beside its lane, for lanes that hold only spans.
	Slim bool
}

// A Lane is one row. Marks at one time are stacked, and bars share one scale with
// those of the other lanes.
type Lane struct {
	Name, Note string
	Marks      []Item // at From
	Spans      []Item
	Bars       []Item // Height high
}

// An Item is something in a lane.
type Item struct {
	From, To, Height float64
	Style            Style
	Pale             bool
	Tip              string
}

func (l *Lanes) tallest() (height float64) {
	for _, lane := range l.Lanes {
		for _, bar := range lane.Bars {
			height = max(height, bar.Height)
		}
	}
	return height
}

// SVG implements Chart.
func (l *Lanes) SVG(width int) string {
	c := newCanvas(width, l.Title)
	left, height, heading := 8.0, 48.0, 30.0
	switch {
	case l.Slim:
		left, height, heading = 64, 14, 8
	case slices.ContainsFunc(l.Lanes, func(lane Lane) bool { return lane.Spans != nil }):
		height = 14
	case l.tallest() == 0:
		height = 74
	}
	x := l.X.scale(int((c.width - left) / 55))
	px := func(value float64) float64 { return left + x.share(value)*(c.width-margin-left) }
	c.legend(l.Legend)
	top, tallest := c.y, l.tallest()
	piled := 1 // the tallest stack, which sets the size of every mark
	for _, lane := range l.Lanes {
		piled = max(piled, 1+slices.Max(append(levels(lane.Marks, px), 0)))
	}
	lanes := &canvas{width: c.width, y: top}
	for _, lane := range l.Lanes {
		if lanes.y += heading + height; l.Slim {
			lanes.note(0, lanes.y-3, "start", lane.Name)
		} else {
			lanes.printf(`<path class="ground" fill="#fff" d="%s"/>`, box(0, lanes.y-height-heading+1, c.width, heading-2))
			lanes.text(0, lanes.y-height-6, `class="ink" fill="`+ink+`" font-weight="600"`, shorten(lane.Name, int(c.width/charWidth)-12))
			lanes.note(c.width-margin, lanes.y-height-6, "end", shorten(lane.Note, max(int(c.width/6.2)-len(lane.Name)-8, 9)))
			lanes.line(left, lanes.y, c.width-margin, lanes.y)
		}
		for _, span := range lane.Spans {
			lanes.shape(span.Style, map[bool]string{true: ` opacity=".35"`}[span.Pale],
				box(px(span.From), lanes.y-height, max(px(span.To)-px(span.From), 1.5), height), span.Tip)
		}
		for _, bar := range lane.Bars {
			high := max(height*bar.Height/tallest, 1)
			lanes.shape(bar.Style, "", box(px(bar.From), lanes.y-high, max(px(bar.To)-px(bar.From)-0.5, 1), high), bar.Tip)
		}
		lanes.stack(lane.Marks, px, min(markSize+1, (height-4)/float64(piled)))
	}
	c.y = lanes.y + 4
	c.xAxis(x, left, top+heading)
	c.WriteString(lanes.String()) // over the grid
	return c.document(l.Title)
}

const markSize = 9

// levels puts each mark above any that it would cover.
func levels(marks []Item, px func(float64) float64) []int {
	var ends []float64 // where each level is free from
	at := make([]int, len(marks))
	for i, mark := range marks {
		for at[i] < len(ends) && ends[at[i]] > px(mark.From) {
			at[i]++
		}
		if at[i] == len(ends) {
			ends = append(ends, 0)
		}
		ends[at[i]] = px(mark.From) + markSize
	}
	return at
}

// stack draws marks. A small rise between levels makes them smaller, down to where
// their shapes could no longer be told apart.
func (c *canvas) stack(marks []Item, px func(float64) float64, rise float64) {
	for i, level := range levels(marks, px) {
		mark := marks[i]
		place := fmt.Sprintf(` transform="translate(%.1f %.1f) scale(%.2f)"`, px(mark.From), c.y-6-rise*float64(level), max(rise/(markSize+1), 0.5))
		c.shape(mark.Style, place, "M0 0"+styles[mark.Style.index()].shape, mark.Tip)
	}
}

// Text implements Chart.
func (l *Lanes) Text(width int) string {
	const left = 1
	columns := max(width-left-6, 20)
	x, tallest := l.X.scale(columns/10), l.tallest()
	out := plain(l.Title) + "\n" + textLegend(l.Legend)
	for _, lane := range l.Lanes {
		out += strings.TrimSuffix(plain(lane.Name+": "+lane.Note), ": ") + "\n"
		rows := map[Style][]rune{} // each kind of mark has its own, so that none hides another
		put := func(item Item, symbol rune) {
			if rows[item.Style] == nil {
				rows[item.Style] = blank(columns + 1)
			}
			for at := cell(x.share(item.From), columns); at <= cell(x.share(max(item.From, item.To)), columns); at++ {
				rows[item.Style][at] = max(rows[item.Style][at], symbol)
			}
		}
		for _, item := range lane.Marks {
			put(item, styles[item.Style.index()].symbol)
		}
		for _, item := range lane.Spans {
			put(item, '█')
		}
		for _, item := range lane.Bars {
			item.To = item.From
			put(item, '▁'+rune(7*item.Height/tallest))
		}
		for style := range Style(len(styles)) {
			if rows[style] != nil {
				out += " │" + strings.TrimRight(string(rows[style]), " ") + "\n"
			}
		}
	}
	return out + textAxis(x, left, columns)
}

func blank(n int) []rune { return []rune(strings.Repeat(" ", n)) }

func cell(share float64, cells int) int { return int(share*float64(cells) + 0.5) }

func textLegend(keys []Key) (out string) {
	for _, key := range keys {
		out += "  " + string(styles[key.Style.index()].symbol) + " " + shorten(key.Name, 60)
	}
	if out != "" {
		out += "\n"
	}
	return out
}

func textAxis(x scale, left, columns int) string {
	line, numbers := []rune(strings.Repeat("─", columns+1)), blank(left+columns+24)
	x.eachTick(func(share float64, text string) {
		line[cell(share, columns)] = '┬'
		copy(numbers[left+1+cell(share, columns):], []rune(text))
	})
	indent := strings.Repeat(" ", left)
	return indent + "└" + string(line) + "\n" + strings.TrimRight(string(numbers), " ") + "\n" +
		indent + strings.Repeat(" ", max(columns-utf8.RuneCountInString(x.label), 0)/2) + x.label + "\n"
}
