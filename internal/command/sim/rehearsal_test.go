package sim

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
)

func rehearsalOf(line, guard string) string {
	return fmt.Sprintf("duration: 20s\nload: {rate: 100/s}\nserver: {capacity: 400/s, guard: %q}\npolicies: {p: %q}\n", guard, line)
}

func TestAFaultIsRepeatableAndPutsNoLoadOnTheServer(t *testing.T) {
	text := rehearsalOf("FAULT(30%)", "none")
	report := simulate(text).(*OutageReport)
	o := report.Policies[0]
	near(t, "the share injected", float64(o.Injected)/float64(o.Calls), 0.3, 0.15)
	if o.Reached != o.Calls-o.Injected || o.Attempts != o.Reached || o.Succeeded != o.Reached || !slices.Contains(report.Table()[0], injectedHeading) {
		t.Error(report.Table())
	}
	if !reflect.DeepEqual(o, outages(text)[0]) || reflect.DeepEqual(o.Series, outages(text + "seed: 2")[0].Series) {
		t.Error("the seed does not decide the run")
	}
}

func TestAnInjectedStatusIsJudgedAsTheHTTPClientWould(t *testing.T) {
	for key, want := range map[string]struct {
		tries int
		opens bool
	}{"": {2, true}, ", status:503": {2, true}, ", status:429": {2, false}, ", status:404": {1, false}} {
		fault := "FAULT(100%" + key + ")"
		const policy = "RETRY(2, waitDuration:0) > CB(shadow:true)"
		for _, o := range []*Outage{outages(rehearsalOf(policy+" > "+fault, "none"))[0], outages(rehearsalOf(policy, fault))[0]} {
			if o.Injected != want.tries*o.Calls || (o.ShadowRefused > 0) != want.opens || o.Succeeded+o.Refused != 0 {
				t.Errorf("%s, %s: %d calls, %d injected, %d refused, %d in the shadow", o.Policy, o.Guard, o.Calls, o.Injected, o.Refused, o.ShadowRefused)
			}
		}
	}
	if o := outages(rehearsalOf("RETRY(1)", "TIMEOUT(1s) > FAULT(100%, delay:2s)"))[0]; o.Succeeded+o.Refused != 0 || o.Injected != o.Calls {
		t.Error(o.Succeeded, o.Refused, o.Injected)
	}
}

func TestAShadowLosesNoCallAndCountsWhatTheRealStepLoses(t *testing.T) {
	const limit = "LIMIT(40/s, maxWait:0"
	for _, place := range []func(string) string{
		func(step string) string { return rehearsalOf(step, "none") },
		func(step string) string { return rehearsalOf("RETRY(1)", step) },
	} {
		enforced, shadow := outages(place(limit + ")"))[0], outages(place(limit + ", shadow:true)"))[0]
		if shadow.Succeeded != shadow.Calls || shadow.Refused != 0 || shadow.ShadowRefused == 0 || shadow.ShadowRefused != enforced.Calls-enforced.Succeeded {
			t.Error(shadow.Calls, shadow.Succeeded, shadow.Refused, shadow.ShadowRefused, enforced.Succeeded)
		}
	}
}

func TestAForcedBreakerIsForcedInTheSimulator(t *testing.T) {
	for _, shared := range []string{")", ", shared:x)"} {
		if o := outages(rehearsalOf("CB(force:open"+shared, "none"))[0]; o.Reached != 0 {
			t.Error(shared, o.Reached)
		}
		if o := outages(rehearsalOf("RETRY(1)", "CB(force:open"+shared))[0]; o.Refused != o.Calls {
			t.Error(shared, o.Refused)
		}
		if o := outages(rehearsalOf("CB(force:closed"+shared+" > FAULT(100%)", "none"))[0]; o.Injected != o.Calls {
			t.Error(shared, o.Injected)
		}
	}
}

func TestEndlessInjectionsAreCutShort(t *testing.T) {
	const line = "RETRY(forever, waitDuration:0) > FAULT(100%)"
	contest := simulate("contention: {clients: 2, runs: 1}\npolicies: {p: " + fmt.Sprintf("%q}", line)).(*ContentionReport).Policies[0]
	if !outages(rehearsalOf(line, "none"))[0].CutShort || !contest.CutShort || contest.Injected == 0 {
		t.Errorf("%+v", contest)
	}
}
