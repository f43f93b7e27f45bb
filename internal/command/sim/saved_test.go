package sim

import (
	"encoding/json"
	"math"
	"os"
	"reflect"
	"testing"
)

// results.json is what the release that first read these files made of them.
func TestSavedScenariosOpenAndGiveWhatTheyGave(t *testing.T) {
	t.Parallel()
	type totals struct {
		Name, Policy               string
		Calls, Succeeded, Attempts float64
		RecoveredAtS               *int
	}
	var saved map[string][]totals
	if err := json.Unmarshal(must(os.ReadFile("testdata/v1/results.json")), &saved); err != nil || len(saved) == 0 {
		t.Fatal(err)
	}
	// Jitter, and a server's chance, are alike only on the whole.
	byChance := map[string]bool{"noisy.yaml": true, "throttled-api.yaml": true, "thundering-herd.yaml": true}
	for name, want := range saved {
		var got struct{ Policies []totals }
		if err := json.Unmarshal(must(json.Marshal(simulate(string(must(os.ReadFile("testdata/v1/"+name)))))), &got); err != nil {
			t.Fatal(err)
		}
		for i, w := range want {
			g := &got.Policies[i]
			if byChance[name] && math.Abs(g.Succeeded/w.Succeeded-1) < 0.02 && math.Abs(g.Attempts/w.Attempts-1) < 0.03 {
				g.Succeeded, g.Attempts = w.Succeeded, w.Attempts
			}
		}
		if !reflect.DeepEqual(got.Policies, want) {
			t.Errorf("%s gives %+v, and gave %+v", name, got.Policies, want)
		}
	}
}
