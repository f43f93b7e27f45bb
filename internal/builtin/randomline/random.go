// Package randomline makes random policies for property tests.
package randomline

import (
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/spec"
)

// Line returns a valid policy of one to four steps, drawn from the table of keys.
// Its counts are small and its durations are seconds or less, and nothing is shared, so it can be run.
func Line(rng *rand.Rand) string {
	steps := make([]string, 1+rng.IntN(4))
	for i := range steps {
		for steps[i] == "" {
			if _, err := builtin.Parse(draw(rng, &steps[i])); err != nil {
				steps[i] = "" // its keys contradict each other
			}
		}
	}
	return strings.Join(steps, " > ")
}

func draw(rng *rand.Rand, step *string) string {
	kinds := builtin.Kinds()
	kind := append(kinds, builtin.Retry, builtin.Retry, builtin.CB)[rng.IntN(len(kinds)+3)]
	var args []string
	for _, i := range rng.Perm(len(kind.Keys)) {
		if key := kind.Keys[i]; key.Form&spec.Required != 0 || key.Form&spec.Name == 0 && rng.IntN(3) == 0 {
			args = append(args, key.Name+":"+value(rng, &key))
		}
	}
	*step = kind.String() + "(" + strings.Join(args, ", ") + ")"
	return *step
}

func value(rng *rand.Rand, key *spec.Key) string {
	var choices []string
	add := func(form spec.Form, more ...string) {
		if key.Form&form != 0 {
			choices = append(choices, more[rng.IntN(len(more))], more[rng.IntN(len(more))])
		}
	}
	number := func(from, to int) string { return strconv.Itoa(from + rng.IntN(to-from+1)) }
	add(spec.Count, number(key.Min, key.Min+5))
	add(spec.Duration, number(1, 999)+"ms", number(1, 9)+"s", "PT"+number(0, 3)+".5S", "0.1min")
	add(spec.Factor, number(1, 3), "1."+number(0, 999))
	add(spec.Percent|spec.Fraction, number(1, 100)+"%", "12.5%")
	add(spec.Fraction, "0."+number(1, 99))
	add(spec.Rate, number(1, 9)+"/s", number(1, 9)+"/"+number(1, 5)+"s", "30/min")
	add(spec.Quantile, "p"+number(50, 99))
	add(spec.Zero, "0")
	if key.Words != "" {
		words := strings.Split(key.Words, "|")
		choices = append(choices, words[rng.IntN(len(words))])
	}
	return append(choices, key.Example)[rng.IntN(len(choices)+1)]
}
