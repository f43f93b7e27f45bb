package gauntlet

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// A report is the tables that make gauntlet prints, in Markdown.
type report struct {
	situations []situation
	policies   []*policy
	results    map[cell]result
}

func (r report) print(w io.Writer) {
	r.printRules(w)
	r.printKnownMisses(w)
	r.printPeers(w)
	r.printDefeats(w)
}

func table(w io.Writer, title string, heads []string, rows [][]string) {
	rows = append([][]string{heads, nil}, rows...)
	widths := make([]int, len(heads))
	for _, row := range rows {
		for i, text := range row[:max(len(row)-1, 0)] { // the last column may be prose
			widths[i] = max(widths[i], len([]rune(text)))
		}
	}
	for _, width := range widths {
		rows[1] = append(rows[1], strings.Repeat("-", max(width, 3)))
	}
	fmt.Fprintf(w, "\n%s\n\n", title)
	for _, row := range rows {
		for i, text := range row {
			fmt.Fprintf(w, "| %-*s ", widths[i], text)
		}
		fmt.Fprintln(w, "|")
	}
}

func (r report) printRules(w io.Writer) {
	heads := []string{"Policy"}
	for _, way := range ways {
		heads = append(heads, way.name)
	}
	var rows [][]string
	for _, p := range r.policies {
		row := []string{p.name}
		for _, way := range ways {
			row = append(row, r.score(way, p))
		}
		if p.peer == nil {
			rows = append(rows, row)
		}
	}
	table(w, "Situations in which each policy keeps the rules, of those that it ran:", heads, rows)
}

func (r report) score(w *way, p *policy) string {
	var kept, ran int
	for c, res := range r.results {
		if c.way == w && c.policy == p {
			ran++
			if res.miss == "" {
				kept++
			}
		}
	}
	if ran == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", kept, ran)
}

func (r report) printKnownMisses(w io.Writer) {
	trials := map[*knownMiss]int{}
	for c, res := range r.results {
		if res.miss != "" {
			trials[knownMissOf(c)]++
		}
	}
	var rows [][]string
	for _, k := range knownMisses {
		rows = append(rows, []string{k.name, strconv.Itoa(trials[k]), k.why})
	}
	if n := trials[nil]; n > 0 {
		rows = append(rows, []string{"NOT KNOWN", strconv.Itoa(n), "See the failures of the test."})
	}
	table(w, "The misses:", []string{"Name", "Trials", "What happens"}, rows)
}

// figure is what a situation is scored by. Less is better.
func figure(s *situation, res result) float64 {
	if s.kind == down {
		return res.perCall
	}
	return float64(res.lost)
}

func format(s *situation, res result) string {
	if s.kind == down {
		return fmt.Sprintf("%.2f×", res.perCall)
	}
	return strconv.Itoa(res.lost)
}

// printPeers shows each client policy that has a peer, followed by those peers.
func (r report) printPeers(w io.Writer) {
	columns := []*policy{none}
	for _, p := range r.policies {
		if p.peer == nil || !p.peer.serves(viaHTTP2) {
			continue
		}
		if !slices.Contains(columns, p.peer.nearest) {
			columns = append(columns, p.peer.nearest)
		}
		columns = append(columns, p)
	}
	heads := []string{"Situation", "Calls"}
	for _, p := range columns {
		heads = append(heads, strings.Split(p.name, "≈")[0])
	}
	var rows [][]string
	for i := range r.situations {
		s := &r.situations[i]
		row := []string{s.name, strconv.Itoa(len(s.calls))}
		for _, p := range columns {
			row = append(row, r.shown(s, p))
		}
		rows = append(rows, row)
	}
	table(w, "Calls lost over HTTP/2, or with × the attempts for each call. Each peer follows the policy that it is set to match, and ! marks a miss:", heads, rows)
}

func (r report) shown(s *situation, p *policy) string {
	res, ran := r.results[cell{s.name, viaHTTP2, p}]
	switch {
	case !ran:
		return ""
	case res.miss != "":
		return format(s, res) + " !"
	}
	return format(s, res)
}

// printDefeats shows, for each situation, each peer's widest lead in any way.
func (r report) printDefeats(w io.Writer) {
	var rows [][]string
	for i := range r.situations {
		var leads []string
		for _, p := range r.policies {
			if lead := r.widestLead(&r.situations[i], p); lead != "" {
				leads = append(leads, lead)
			}
		}
		if leads != nil {
			rows = append(rows, []string{r.situations[i].name, strings.Join(leads, "; ")})
		}
	}
	table(w, "Where a peer does better by over 1% of the calls, in the way where it leads most:", []string{"Situation", "The peer's figure against Rebound's"}, rows)
}

func (r report) widestLead(s *situation, p *policy) (text string) {
	widest := 0.01
	if s.kind != down {
		widest *= float64(len(s.calls))
	}
	for _, w := range ways {
		theirs, ran := r.results[cell{s.name, w, p}]
		if !ran || p.peer == nil {
			continue
		}
		ours := r.results[cell{s.name, w, p.peer.nearest}]
		if lead := figure(s, ours) - figure(s, theirs); lead > widest {
			widest, text = lead, fmt.Sprintf("%s %s to %s (%s)", p.name, format(s, theirs), format(s, ours), w.name)
		}
	}
	return text
}
