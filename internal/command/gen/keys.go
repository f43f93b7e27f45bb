package gen

import (
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/spec"
)

// A scope is the calls that a key acts on.
type scope string

const (
	everyCall  scope = "every call"
	overHTTP   scope = "HTTP"
	overGRPC   scope = "gRPC"
	onCommands scope = "commands"
)

// known lists the steps that the targets write, and the keys of theirs that each target writes or
// refuses for itself. Any other key is refused here, so a new one cannot be dropped in silence.
var known = map[*spec.Kind]map[string]scope{
	builtin.Deadline: {"duration": everyCall},
	builtin.Timeout:  {"duration": everyCall, "idle": overHTTP},
	builtin.Retry: {
		"maxAttempts": everyCall, "retries": everyCall, "waitDuration": everyCall, "backoff": everyCall, "maxWait": everyCall,
		"jitter": everyCall, "budget": everyCall, "reserve": everyCall,
		"status": overHTTP, "methods": overHTTP, "codes": overGRPC, "exit": onCommands,
	},
}

// carries reports whether a target's calls are in a scope.
func carries(target string, calls scope) bool {
	switch calls {
	case overHTTP:
		return target != "js" && target != "grpc"
	case overGRPC:
		return target == "grpc"
	default:
		return calls == everyCall
	}
}

// checkKeys refuses the keys of a step that no target knows, and notes those that are for other
// calls than the target's. A step that is not known is refused as a whole, by flatten.
func (p *flat) checkKeys(s *spec.Step, target string) {
	keys, written := known[s.Kind]
	if !written {
		return
	}
	for _, arg := range s.Args {
		if calls, ok := keys[arg.Key.Name]; !ok {
			p.lose(named(&arg), leftOut)
		} else if !carries(target, calls) {
			p.note(named(&arg) + " is only for " + string(calls) + ", so it does nothing here")
		}
	}
}
