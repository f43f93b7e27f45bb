package rebound_test

import (
	"strings"
	"testing"

	"github.com/rebound-go/rebound"
)

func TestASharedStepNeedsAStore(t *testing.T) {
	local := rebound.MustParse("LIMIT(5/s)")
	_, parsed := rebound.Parse("RETRY > CB(shared:Payments)")
	_, typed := rebound.New([]rebound.Step{rebound.Limit{Limit: 5, Shared: "payments"}}, rebound.WithStore(nil))
	for _, err := range []error{parsed, typed, local.Update("LIMIT(5/s, shared:payments)")} {
		if err == nil || !strings.Contains(err.Error(), "shared:payments needs a store") {
			t.Error(err)
		}
	}
	if local.String() != "LIMIT(5/s)" {
		t.Error(local)
	}
}

func TestASharedNameIsPlainAndNamesOneStepOfAKind(t *testing.T) {
	for line, want := range map[string]string{
		"CB(shared:a{b})": "is not a name",
		"CB(shared:a b)":  "is not a name",
		"CB(shared:true)": "reads as a switch",
		"CB(shared:" + strings.Repeat("x", 65) + ")":    "is not a name",
		"LIMIT(5/s, shared:x) > LIMIT(9/min, shared:X)": "column 37: LIMIT's shared:x names an earlier LIMIT too",
	} {
		if _, err := rebound.Parse(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", line, err)
		}
	}
}
