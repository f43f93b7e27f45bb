package chart

import (
	"fmt"
	"math"
	"strings"
)

// Lines is series of points against two axes, whose Max it works out.
type Lines struct {
	Title  string
	X, Y   Axis
	Series []Series
	Bands  []Band
}

// A Series is one line.
type Series struct {
	Key
	Points []Point
}

// stretches splits the points at their gaps.
func (s Series) stretches() (all [][]Point) {
	from := 0
	for to := 1; to <= len(s.Points); to++ {
		if to == len(s.Points) || s.Points[to].AfterGap {
			all, from = append(all, s.Points[from:to]), to
		}
	}
	return all
}

// A Band shades a stretch of the X axis.
type Band struct {
	From, To float64
	Name     string
}

// marksPerLine is about how many points of a long series show their shape.
const marksPerLine = 24

func (l *Lines) scales(xTicks, yTicks int) (x, y scale, keys []Key) {
	xAxis, yAxis := l.X, l.Y
	for _, s := range l.Series {
		keys = append(keys, s.Key)
		for _, p := range s.Points {
			xAxis.Max, yAxis.Max = max(xAxis.Max, p.X), max(yAxis.Max, p.Y)
		}
	}
	return xAxis.scale(xTicks), yAxis.scale(yTicks), keys
}

// SVG implements Chart.
func (l *Lines) SVG(width int) string {
	const left, height = 70.0, 250.0
	c := newCanvas(width, l.Title)
	x, y, keys := l.scales(int(c.width/70), 5)
	c.legend(keys)
	top := c.y + 18
	c.y = top + height
	px := func(value float64) float64 { return left + x.share(value)*(c.width-margin-left) }
	py := func(value float64) float64 { return top + height*(1-y.share(value)) }
	labelled := 0.0
	for _, band := range l.Bands {
		c.shape(Bad, ` opacity=".14"`, box(px(band.From), top, max(px(band.To)-px(band.From), 2), height), band.Name)
		if at := min(px(band.From), c.width-float64(charWidth*len(band.Name))); at >= labelled {
			c.note(at, top-8, "start", band.Name)
			labelled = at + float64(charWidth*(len(band.Name)+1))
		}
	}
	y.eachTick(func(share float64, text string) {
		at := top + height*(1-share)
		c.line(left, at, c.width-margin, at)
		c.note(left-19, at+4, "end", text)
	})
	c.printf(`<g transform="translate(9 %.0f) rotate(-90)">`, top+height/2)
	c.note(0, 0, "middle", y.label)
	c.WriteString("</g>")
	c.xAxis(x, left, top)
	for n, s := range l.Series {
		var aside float64 // short series stand side by side at each step, so that none hides another
		if l.X.Whole {
			aside = (float64(n) - float64(len(l.Series)-1)/2) * min(5, c.width/float64(14*len(s.Points)))
		}
		style := styles[s.Style.index()]
		for _, stretch := range s.stretches() {
			var path strings.Builder
			for _, p := range stretch {
				fmt.Fprintf(&path, "%.1f,%.1f ", px(p.X)+aside, py(p.Y))
			}
			c.printf(`<polyline class="s%d" fill="none" stroke="%s" stroke-width="1.8" stroke-linejoin="round" stroke-dasharray="%s" points="%s"/>`,
				s.Style.index(), style.colour, style.dashes, path.String())
			if p := stretch[0]; len(stretch) == 1 && len(s.Points) > 1 { // it has no line to show it
				c.mark(s.Style, px(p.X)+aside, py(p.Y), p.Tip)
			}
		}
		// Lines that coincide still each show their shape, at different points.
		every := max(len(s.Points)/marksPerLine, 1)
		for i := every * n / len(l.Series); i < len(s.Points); i += every {
			c.mark(s.Style, px(s.Points[i].X)+aside, py(s.Points[i].Y), s.Points[i].Tip)
		}
	}
	return c.document(l.Title)
}

// Text implements Chart.
func (l *Lines) Text(width int) string {
	const left, rows = 8, 12
	columns := max(width-left-6, 20)
	x, y, keys := l.scales(columns/10, 4)
	rowsPerTick := math.Ceil(rows * y.step / (y.to - y.from))
	height := int(math.Round(rowsPerTick * (y.to - y.from) / y.step))
	grid, labels := make([][]rune, height+1), make([]string, height+1)
	for i := range grid {
		grid[i] = blank(columns + 1)
		for _, band := range l.Bands {
			for j := cell(x.share(band.From), columns); j <= cell(x.share(band.To), columns); j++ {
				grid[i][j] = '░'
			}
		}
	}
	y.eachTick(func(share float64, text string) { labels[cell(1-share, height)] = text })
	for n, s := range l.Series {
		for _, p := range s.Points {
			row, at := grid[cell(1-y.share(p.Y), height)], cell(x.share(p.X), columns)
			// A short series steps aside from one that it would hide.
			for len(s.Points) < marksPerLine && at < columns && row[at] != ' ' {
				at++
			}
			// Long ones that coincide take turns.
			if row[at] == ' ' || row[at] == '░' || at%len(l.Series) == n {
				row[at] = styles[s.Style.index()].symbol
			}
		}
	}
	out := plain(l.Title) + "\n" + textLegend(keys) + y.label + "\n"
	for i, row := range grid {
		out += strings.TrimRight(fmt.Sprintf("%*s │%s", left-1, labels[i], string(row)), " ") + "\n"
	}
	return out + textAxis(x, left, columns)
}
