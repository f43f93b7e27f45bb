// Package gen writes a policy as code or configuration for other clients.
//
// No text of the user's reaches the output as it was written. The policy is printed
// from its checked steps, and a package name must be an identifier.
package gen

import (
	"cmp"
	"errors"
	"fmt"
	"go/token"
	"slices"
	"strconv"
	"strings"

	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/status"
)

// Targets lists what can be generated.
var Targets = []string{"axios", "fetch", "go", "js", "grpc", "envoy"}

// IsScript reports whether a target is JavaScript.
func IsScript(target string) bool { return target == "axios" || target == "fetch" || target == "js" }

// Options adjust the output.
type Options struct {
	TypeScript, CommonJS bool   // for axios, fetch and js
	Package              string // for go; main by default
	// Lossy leaves out or approximates what the target cannot express.
	Lossy bool
}

func (o Options) goPackage() string { return cmp.Or(o.Package, "main") }

// Output is generated text, and where it departs from the policy.
type Output struct {
	Code string
	// Losses are what the policy states and the code does not do.
	Losses []Loss
	// Notes are what the target does of its own accord, where the policy is silent.
	Notes []string
}

// A Loss is part of a policy that a target cannot express.
type Loss struct{ What, Instead string }

func (l Loss) String() string { return l.What + ": " + l.Instead }

// Inexpressible is the error for losses that were not allowed.
type Inexpressible struct {
	Target string
	Losses []Loss
}

func (e *Inexpressible) Error() string {
	var parts []string
	for _, loss := range e.Losses {
		parts = append(parts, loss.What)
	}
	return e.Target + " cannot express " + spec.JoinOr(parts)
}

// Generate writes a policy for a target.
func Generate(target string, steps spec.Policy, opts Options) (*Output, error) {
	if err := opts.check(target); err != nil {
		return nil, err
	}
	p := flatten(steps, target)
	var code string
	switch target {
	case "grpc":
		code = p.grpc()
	case "envoy":
		code = p.envoy()
	default:
		code = p.code(target, opts)
	}
	if p.losses != nil && !opts.Lossy {
		return nil, &Inexpressible{target, p.losses}
	}
	return &Output{code, p.losses, p.notes}, nil
}

func (o Options) check(target string) error {
	switch {
	case !slices.Contains(Targets, target):
		return fmt.Errorf("unknown target %s%s", spec.Quote(target), spec.SuggestOrList(target, Targets))
	case (o.TypeScript || o.CommonJS) && !IsScript(target):
		return errors.New("--typescript and --cjs are for axios, fetch and js")
	case o.TypeScript && o.CommonJS:
		return errors.New("give --typescript or --cjs, not both; the TypeScript compiler chooses the module format")
	case o.Package != "" && target != "go":
		return errors.New("--package is for go")
	case o.Package != "" && (!token.IsIdentifier(o.Package) || o.Package == "_"):
		return fmt.Errorf("--package %s is not the name of a Go package", spec.Quote(o.Package))
	}
	return nil
}

// Remarks puts losses and notes as sentences.
func Remarks(losses []Loss, notes []string) []string {
	return append(
		each(losses, func(loss Loss) string { return "Not as in the policy: " + loss.String() + "." }),
		each(notes, func(note string) string { return "Note: " + note + "." })...)
}

// header returns the first comment, given its sentence about writes.
func (p *flat) header(marker, writes string) string {
	lines := append([]string{"Policy: " + p.line, writes}, Remarks(p.losses, p.notes)...)
	return marker + " " + strings.Join(lines, "\n"+marker+" ") + "\n"
}

// writes says which writes a target repeats.
func (p *flat) writes(target string) string {
	if p.Attempts == 1 {
		return "It makes one attempt, and repeats nothing."
	}
	if target == "js" {
		return "It repeats whatever it is given, so give it only writes that are safe to repeat."
	}
	when := []string{"it has an Idempotency-Key"}
	if target == "axios" || target == "go" {
		when = append(when, "it never left")
	}
	if p.statuses() != nil && target != "envoy" {
		when = append(when, "a retried status comes with "+status.Refused)
	}
	if codes := p.notActed(); len(codes) > 0 && target != "envoy" {
		when = append(when, "the server answers "+spec.JoinOr(each(codes, strconv.Itoa)))
	}
	always := strings.Join(append([]string{"PUT", "DELETE"}, p.listedWrites()...), ", ")
	return "Writes that it repeats: " + always + ", and any other only if " + spec.JoinOr(when) + "."
}
