package studio

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rebound-go/rebound/internal/status"
)

// boxes are the statuses that have a box of their own in the form.
var boxes = []string{"408", "429", "500", "502", "503", "504"}

func statusesIn(text string) []string {
	items := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ' ' || r == ',' || r == '|' })
	return slices.DeleteFunc(items, func(item string) bool { return item == "none" })
}

// splitStatuses returns those of a list that have a box, and the others.
func splitStatuses(list []string) (ticked, others string) {
	var boxed, rest []string
	for _, item := range list {
		if slices.Contains(boxes, item) {
			boxed = append(boxed, item)
		} else {
			rest = append(rest, item)
		}
	}
	return strings.Join(boxed, " "), strings.Join(rest, ", ")
}

// joinStatuses returns both as a policy spells them.
func joinStatuses(ticked, others string) string {
	items := statusesIn(ticked + " " + others)
	slices.Sort(items)
	return cmp.Or(strings.Join(slices.Compact(items), "|"), "none")
}

// coveredBoxes returns the boxes whose status is retried whether or not they are ticked.
func coveredBoxes(others string) []string {
	return slices.DeleteFunc(slices.Clone(boxes), func(box string) bool {
		code, _ := strconv.Atoi(box)
		return !status.Listed(statusesIn(others), code)
	})
}
