package chart

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

const (
	ink, faint, rule = "#1c2433", "#566074", "#e3e7ee"
	// charWidth is a generous width for a character at the charts' font size.
	charWidth = 7
	margin    = 16
)

// A canvas is SVG being written from the top down.
type canvas struct {
	strings.Builder
	width, y float64
}

var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;")

// plain keeps a user's text from being invalid XML, or steering a terminal.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == 0xfffe || r == 0xffff {
			return ' '
		}
		return r
	}, text)
}

func escape(text string) string { return escaper.Replace(plain(text)) }

func shorten(text string, most int) string {
	if runes := []rune(plain(text)); len(runes) > most {
		return string(runes[:max(most-1, 0)]) + "…"
	}
	return plain(text)
}

func newCanvas(width int, title string) *canvas {
	c := &canvas{width: float64(min(max(width, 280), 2000)), y: 18}
	c.text(0, c.y, `class="ink" fill="`+ink+`" font-size="14" font-weight="600"`, shorten(title, int(c.width/charWidth)))
	c.y += 10
	return c
}

func (c *canvas) printf(format string, args ...any) { fmt.Fprintf(c, format, args...) }

func (c *canvas) text(x, y float64, attrs, text string) {
	c.printf(`<text x="%.1f" y="%.1f" %s>%s</text>`, x, y, attrs, escape(text))
}

func (c *canvas) note(x, y float64, anchor, text string) {
	c.text(x, y, `class="faint" fill="`+faint+`" text-anchor="`+anchor+`"`, text)
}

func (c *canvas) line(x1, y1, x2, y2 float64) {
	c.printf(`<path class="rule" stroke="%s" d="M%.1f %.1fL%.1f %.1f"/>`, rule, x1, y1, x2, y2)
}

// shape draws a filled path in a style, with a tip if it has one.
func (c *canvas) shape(style Style, attrs, path, tip string) {
	c.printf(`<path class="f%d" fill="%s"%s d="%s">`, style.index(), styles[style.index()].colour, attrs, path)
	if tip != "" {
		c.printf(`<title>%s</title>`, escape(tip))
	}
	c.WriteString(`</path>`)
}

func (c *canvas) mark(style Style, x, y float64, tip string) {
	c.shape(style, "", fmt.Sprintf("M%.1f %.1f%s", x, y, styles[style.index()].shape), tip)
}

func box(x, y, width, height float64) string {
	return fmt.Sprintf("M%.1f %.1fh%.1fv%.1fh%.1fz", x, y, width, height, -width)
}

// textWidth is about how wide a name is. Capitals, which policies are full of, take more than other letters.
func textWidth(text string) (width float64) {
	for _, r := range text {
		if width += 6.3; unicode.IsUpper(r) {
			width += 1.7
		}
	}
	return width
}

func (c *canvas) legend(keys []Key) {
	x := c.width
	for _, key := range keys {
		name := shorten(key.Name, int(c.width/charWidth)-5)
		room := 34 + textWidth(name)
		if x+room-14 > c.width {
			x, c.y = 0, c.y+19
		}
		c.mark(key.Style, x+6, c.y-4, "")
		c.text(x+16, c.y, `class="ink" fill="`+ink+`"`, name)
		x += room
	}
	c.y += 8
}

// xAxis draws the ticks and the label under a plot, whose grid starts at top.
func (c *canvas) xAxis(s scale, left, top float64) {
	s.eachTick(func(share float64, text string) {
		x := left + share*(c.width-margin-left)
		c.line(x, top, x, c.y+4)
		c.note(x, c.y+17, "middle", text)
	})
	c.y += 35
	c.note((left+c.width-margin)/2, c.y, "middle", s.label)
	c.y += 6
}

// document wraps what has been drawn. A margin is left around it, for a file that stands alone.
func (c *canvas) document(title string) string {
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="%s" width="%.0f" height="%.0f" viewBox="-8 -4 %.0[2]f %.0[3]f"`+
		` font-family="system-ui, sans-serif" font-size="12"><rect class="ground" x="-8" y="-4" width="100%%" height="100%%" fill="#fff"/>%s</svg>`+"\n",
		escape(title), c.width+16, c.y+8, c.String())
}

// Sheet draws charts one under another, as one file.
func Sheet(charts []Chart, width int) string {
	var body strings.Builder
	var across, down int
	for _, c := range charts {
		svg := c.SVG(width)
		across = attribute(svg, "width")
		fmt.Fprintf(&body, `<g transform="translate(0 %d)">%s</g>`, down, svg)
		down += attribute(svg, "height")
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d">%s</svg>`+"\n", across, down, &body)
}

// attribute returns a number from the opening tag of a chart's SVG.
func attribute(svg, name string) int {
	_, rest, _ := strings.Cut(svg, `" `+name+`="`)
	value, _, _ := strings.Cut(rest, `"`)
	n, _ := strconv.Atoi(value)
	return n
}
