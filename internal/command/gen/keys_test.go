package gen_test

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/gen"
	"github.com/rebound-go/rebound/internal/spec"
)

// A change adds one thing to a policy: a step, or one key of a step.
type change struct {
	without, with string // the step, or nothing
	name          string // what a remark about it must hold, if it does not hold the whole step
}

// changesOf reads a kind's declaration. It adds the step, and then each key with its example and with each of its words.
func changesOf(t *testing.T, kind *spec.Kind) []change {
	var required []string
	companions := []string{""}
	for _, key := range kind.Keys {
		if key.Form&spec.Required != 0 {
			required = append(required, key.Name+":"+key.Example)
			if word, _, _ := strings.Cut(key.Words, "|"); word != "" {
				companions = append(companions, key.Name+":"+word)
			}
		} else {
			companions = append(companions, key.Name+":"+key.Example)
		}
	}
	step := func(args ...string) string {
		args = slices.Concat(slices.DeleteFunc(slices.Clone(required), func(arg string) bool {
			name, _, _ := strings.Cut(arg, ":")
			return slices.ContainsFunc(args, func(given string) bool { return strings.HasPrefix(given, name+":") })
		}), args)
		return kind.Name + "(" + strings.Join(slices.DeleteFunc(args, func(arg string) bool { return arg == "" }), ", ") + ")"
	}
	changes := []change{{"", step(), kind.Name}}
	for _, key := range kind.Keys {
		for _, value := range strings.FieldsFunc(key.Example+" "+strings.ReplaceAll(key.Words, "|", " "), func(r rune) bool { return r == ' ' }) {
			arg := key.Name + ":" + value
			// Some keys are valid only beside another, as reserve is beside budget.
			at := slices.IndexFunc(companions, func(other string) bool { return parsed(step(other, arg)) != nil })
			if at < 0 {
				t.Fatalf("found no valid %s with %s", kind.Name, arg)
			}
			c := change{step(companions[at]), step(companions[at], arg), key.Name + ":"}
			if key.Form&spec.Required != 0 {
				c.without = ""
			} else if value != key.Example && sameMeaning(parsed(c.without), parsed(c.with)) {
				continue // the word spells the default
			}
			changes = append(changes, c)
		}
	}
	return changes
}

func parsed(line string) spec.Policy {
	steps, _ := builtin.Parse(line)
	return steps
}

func sameMeaning(a, b spec.Policy) bool {
	return a != nil && reflect.DeepEqual(a[0].Traits, b[0].Traits) && reflect.DeepEqual(a[0].Settings, b[0].Settings)
}

var comment = regexp.MustCompile(`(?m)^(//|#).*\n`)

func lossy(t *testing.T, target string, steps spec.Policy) *gen.Output {
	out, err := gen.Generate(target, steps, gen.Options{Lossy: true})
	if err != nil {
		t.Fatal(steps, err)
	}
	return out
}

func TestEveryDeclaredStepAndKeyIsWrittenOrNamed(t *testing.T) {
	other := parsed("RETRY(2)")
	for _, kind := range builtin.Kinds() {
		for _, c := range changesOf(t, kind) {
			without, with := parsed(c.without), parsed(c.with)
			for _, target := range gen.Targets {
				for _, around := range [][2]spec.Policy{{nil, nil}, {other, nil}, {nil, other}} {
					steps := slices.Concat(around[0], with, around[1])
					before, after := lossy(t, target, slices.Concat(around[0], without, around[1])), lossy(t, target, steps)
					written := comment.ReplaceAllString(before.Code, "") != comment.ReplaceAllString(after.Code, "")
					remarks := fmt.Sprint(gen.Remarks(after.Losses, after.Notes))
					if !written && !strings.Contains(remarks, c.name) && !strings.Contains(remarks, with.String()) {
						t.Errorf("%s drops %s in silence, in %v", target, c.name, steps)
					}
					if _, err := gen.Generate(target, steps, gen.Options{}); (err != nil) != (after.Losses != nil) {
						t.Errorf("%s, %v: %v, with the losses %v", target, steps, err, after.Losses)
					}
				}
			}
		}
	}
}

func TestAKeyOrAStepThatNoGeneratorKnowsIsRefused(t *testing.T) {
	kinds, _ := builtin.Custom(nil, []driver.Step{{Name: "MINE", New: func(driver.Args, driver.Gate) driver.Gate { return nil }}})
	own, _ := builtin.Language(kinds...).Parse("MINE")
	if parsed("MINE") != nil {
		t.Error("the parser that feeds the generators takes a program's own step")
	}
	cases := map[string]spec.Policy{"MINE": own}
	for i, line := range []string{"DEADLINE(1s)", "TIMEOUT(1s)", "RETRY", "RETRY(1)"} {
		steps, key := parsed(line), &spec.Key{Name: fmt.Sprint("new", i)}
		steps[0].Args = append(steps[0].Args, spec.Arg{Key: key, Value: spec.Value{Word: "true"}})
		cases[key.Name+":true"] = steps
	}
	for name, steps := range cases {
		for _, target := range gen.Targets {
			if _, err := gen.Generate(target, steps, gen.Options{}); !errors.As(err, new(*gen.Inexpressible)) || !strings.Contains(err.Error(), name) {
				t.Errorf("%s, %s: %v", target, name, err)
			}
		}
	}
}

func TestAShadowedOrForcedStepAndAFaultAreRefusedWholeAndLeaveNoCode(t *testing.T) {
	for step, instead := range map[string]string{
		"CB(shadow:true)": "left out", "LIMIT(5/s, shadow:true)": "left out", "BULKHEAD(5, shadow:true)": "left out", "CB(force:closed)": "left out",
		"CB(force:open)": "left out, so the calls that it would refuse are made", "FAULT(5%, status:503, delay:1s)": "left out",
	} {
		for _, target := range gen.Targets {
			steps := parsed("RETRY(2) > " + step)
			if _, err := gen.Generate(target, steps, gen.Options{}); err == nil || !strings.Contains(err.Error(), step) {
				t.Errorf("%s, %s: %v", target, step, err)
			}
			plain, out := lossy(t, target, steps[:1]), lossy(t, target, steps)
			if comment.ReplaceAllString(plain.Code, "") != comment.ReplaceAllString(out.Code, "") || !slices.Contains(out.Losses, gen.Loss{What: step, Instead: instead}) {
				t.Errorf("%s, %s: it changed the code, or the losses are %v", target, step, out.Losses)
			}
		}
	}
}
