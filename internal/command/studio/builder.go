package studio

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/gen"
	"github.com/rebound-go/rebound/internal/spec"
)

type builderResult struct {
	reading
	// Covered are the boxes whose status is also among the other statuses.
	Covered []string `json:"covered"`
	// Policies are the builder's, and then the pinned one if it is valid.
	Policies      []summary `json:"policies"`
	PinnedProblem string    `json:"pinnedProblem"`
	Code          string    `json:"code"`
	Command       string    `json:"command"` // that prints the same code
	Remarks       []string  `json:"remarks"`
}

// builder answers for the valid part of the draft, and also returns the problems of the rest.
func (r *request) builder() (any, error) {
	standard, _ := builtin.Preset("standard")
	read, problems := r.read("line", standard.String(), layPolicy)
	steps, _ := parseLine(read.Value)
	read.Form = formOf(steps)
	// A line does not tell which of its statuses were ticked and which were typed.
	base, _ := parseLine(read.Base)
	typed := formOf(base)
	maps.Copy(typed, read.Accepted)
	read.Form["boxes"], read.Form["statuses"] = typed["boxes"], typed["statuses"]
	result, policies := &builderResult{reading: read, Covered: coveredBoxes(read.Form["statuses"]), Remarks: []string{}}, []spec.Policy{steps}
	if pinned, err := parseLine(r.Pinned); err == nil {
		policies = append(policies, pinned)
	} else if r.Pinned != "" {
		result.PinnedProblem = err.Error()
	}
	result.Policies = summarise(policies, r.Width)
	if err := result.generate(steps, cmp.Or(r.Target, "axios"), r.TypeScript); err != nil {
		result.Remarks = []string{err.Error()}
	}
	return result, problems
}

func (b *builderResult) generate(steps spec.Policy, target string, typeScript bool) error {
	line := steps.String() // it holds no quote, so it is safe between any
	switch target {
	case "rebound":
		if b.Code = fmt.Sprintf(goSample, line); slices.ContainsFunc(steps, func(s *spec.Step) bool { return s.Shared != "" }) {
			b.Code = withStore.Replace(b.Code)
		}
		return nil
	case "yaml":
		b.Code = fmt.Sprintf("# Load it with config.Load(\"rebound.yaml\"). A running service follows edits.\ndefault: %q\n", line)
		return nil
	}
	typeScript = typeScript && gen.IsScript(target)
	out, err := gen.Generate(target, steps, gen.Options{TypeScript: typeScript, Lossy: true})
	if err != nil {
		return err
	}
	b.Code, b.Command = out.Code, "rebound gen "+target+" -p '"+line+"'"
	if typeScript {
		b.Command += " --typescript"
	}
	if out.Losses != nil {
		b.Command += " --lossy"
	}
	b.Remarks = gen.Remarks(out.Losses, out.Notes)
	return nil
}

const goSample = `package main

import (
	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
)

// For any function: rebound.Do(ctx, policy, fn)
var policy = rebound.MustParse(%q)

var client = reboundhttp.NewClient(policy)
`

var withStore = strings.NewReplacer(
	`	"github.com/rebound-go/rebound"`, `	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundredis"`,
	`reboundhttp"`, `reboundhttp"
	"github.com/redis/go-redis/v9"`,
	"// For any", `var store = reboundredis.New(redis.NewClient(&redis.Options{Addr: "localhost:6379"}))

// For any`,
	`")`, `", rebound.WithStore(store))`,
)
