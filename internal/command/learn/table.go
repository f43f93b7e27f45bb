package learn

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// maxTitleLines is how far down the names of the columns may be.
const maxTitleLines = 50

// A header is the row that names a table's columns.
type header struct {
	*layout
	names     []string // nil if the flags number the columns of a table that has none
	delimiter rune
	above     int // the lines before it
	offset    int // and their bytes
}

func newCSV(text io.Reader, delimiter rune) *csv.Reader {
	r := csv.NewReader(text)
	r.Comma, r.FieldsPerRecord, r.LazyQuotes, r.ReuseRecord = delimiter, -1, true, true
	r.TrimLeadingSpace = delimiter != '\t'
	return r
}

// findHeader returns the first line that has every column that is needed, or else the error of the nearest.
func findHeader(head []byte, opts *Options) (*header, error) {
	nearest := 0
	err := errors.New("it is not JSON, and no line at its top names the columns of a CSV or TSV table; " +
		"if it is a table, give the columns' names or numbers with --time, --duration and --status")
	above, offset := 0, 0
	for text := range bytes.Lines(head) {
		if above == maxTitleLines || jsonLine().Match(text) {
			break
		}
		for _, delimiter := range "\t;,|" {
			if !bytes.ContainsRune(text, delimiter) {
				continue
			}
			names, _ := newCSV(bytes.NewReader(head[offset:]), delimiter).Read()
			l, missing := newLayout(names, opts, true)
			if missing == nil {
				if l.has(durationRole) && isNumber(names[l.index[durationRole]]) {
					names = nil
				}
				return &header{l, names, delimiter, above, offset}, nil
			}
			if l.found() > nearest {
				nearest, err = l.found(), line(above+1).wrap(missing)
			}
		}
		above, offset = above+1, offset+len(text)
	}
	return nil, err
}

func (c *collector) readTable(in *input, h *header) error {
	c.layout, c.pointMayGroup = h.layout, h.delimiter == ';'
	if _, err := in.text.Discard(h.offset); err != nil {
		return err
	}
	table := newCSV(bufio.NewReaderSize(in, readAhead), h.delimiter)
	for at := line(h.above); ; {
		in.allow(maxLine, errLongLine)
		before := table.InputOffset()
		cells, err := table.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if at.number++; len(cells) > 0 {
			first, _ := table.FieldPos(0)
			at.number = h.above + first
		}
		if err == nil && table.InputOffset()-before > maxLine {
			err = errLongLine
		}
		if errors.Is(err, errLongLine) {
			err = fmt.Errorf("%w, or opens a quote that is never closed", err)
		}
		if err != nil {
			return at.wrap(err)
		}
		if err := c.judge(at, c.addCells(at, h, cells), in.inLastLine()); err != nil {
			return err
		}
	}
}

func (c *collector) addCells(at place, h *header, cells []string) error {
	filled := 0
	for i, cell := range cells {
		if _, below, broken := strings.Cut(cell, "\n"); broken && strings.Count(below, string(h.delimiter)) >= h.width-1 && isNumber(strings.TrimLeft(below, "[")) {
			return fmt.Errorf("column %d opens a quote that takes in the next rows; close it", i+1)
		}
		if cells[i] = strings.TrimSpace(cell); cells[i] == "" {
			continue
		}
		if filled++; i >= h.width {
			return fmt.Errorf("it has more than the %d columns of the first row; put quotes around a value that holds a %q", h.width, h.delimiter)
		}
	}
	var r row
	short := false
	for role, i := range h.index {
		if i >= len(cells) {
			short = short || role <= int(statusRole)
		} else if i >= 0 {
			r[role] = cells[i]
		}
	}
	switch {
	case filled == 0, h.repeats(&r):
	case filled == 1 && !isNumber(r[timeRole]), strings.HasPrefix(cells[0], "#"), isTotal(&r, cells):
		c.others.add(at)
	case short:
		return fmt.Errorf("it has only %d of the %d columns", len(cells), h.width)
	default:
		return c.add(&r)
	}
	return nil
}

// repeats reports whether a row is the header, which comes again where files were joined.
func (h *header) repeats(r *row) bool {
	return h.names != nil && strings.TrimPrefix(r[timeRole], "\ufeff") == strings.TrimSpace(h.names[h.index[timeRole]])
}

// isTotal reports whether a row is one that a spreadsheet's user adds at the foot.
func isTotal(r *row, cells []string) bool {
	return !strings.ContainsAny(r[timeRole], digits) && slices.ContainsFunc(cells, func(cell string) bool {
		return slices.Contains([]string{"total", "totals", "grand total", "sum", "average", "mean"}, strings.ToLower(strings.TrimSuffix(cell, ":")))
	})
}
