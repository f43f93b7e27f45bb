package check

import (
	"slices"
	"strings"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/engine"
	"github.com/rebound-go/rebound/internal/spec"
)

func cannotGuardServer(s *site) {
	if err := engine.CanServe(spec.Policy{s.Step}); s.server && err != nil {
		f := Unreadable(strings.TrimPrefix(err.Error(), "rebound: "), "", 0)
		s.report("", f.Reason, f.Fix)
	}
}

// limitInsideBulkhead goes by maxWait, without which a server's LIMIT does not wait.
func limitInsideBulkhead(s *site) {
	isBulkhead := func(s *spec.Step) bool { return enforces(s, builtin.Bulkhead) }
	if s.server && builtin.LimitOf(s.Step).MaxWaitGiven && queues(s.Step) && slices.ContainsFunc(s.outer, isBulkhead) {
		s.report("maxWait", "a request holds a BULKHEAD slot while it waits for LIMIT, so one busy client can shut out the others",
			"write the policy as a line with LIMIT to the left of BULKHEAD, or remove maxWait")
	}
}
