package flaky

import (
	"strings"
	"testing"
	"time"

	"github.com/rebound-go/rebound/reboundtest"
)

func take(n int, next func() *Step) string {
	var texts []string
	for range n {
		texts = append(texts, next().Text)
	}
	return strings.Join(texts, " ")
}

func TestAScriptRepeatsItsLastItemOrLoops(t *testing.T) {
	steps, err := ParseScript("503x2, RESET,429:retry-after=2:delay=1.5s")
	if err != nil || steps[1].Fault != reboundtest.Reset || steps[2].Delay != 1500*time.Millisecond || steps[2].Header.Get("Retry-After") != "2" {
		t.Fatal(steps, err)
	}
	if once, looped := take(5, Scripted(steps[:2], false)), take(5, Scripted(steps[:2], true)); once != "503 503 reset reset reset" || looped != "503 503 reset 503 503" {
		t.Error(once, "|", looped)
	}
}

func TestRandomFailuresFollowTheRateAndTheSeed(t *testing.T) {
	draw := func(seed uint64) string { return take(2000, Random(0.3, seed, Step{Text: "bad"})) }
	first, again := draw(1), draw(1)
	if n := strings.Count(first, "bad"); n < 540 || n > 660 || first != again || first == draw(2) {
		t.Errorf("%d failures in 2000", n)
	}
}

func TestMistakesNameTheItem(t *testing.T) {
	for script, want := range map[string]string{
		"":                    "item 1",
		"503,,200":            "item 2",
		"503,rest":            "did you mean reset?",
		"99":                  "from 200 to 599",
		"503x0":               "at least 1",
		"200:delay=5":         "no unit",
		"429:retry-after=1.5": "whole seconds",
		"200:wait=1s":         "delay=1s",
	} {
		if _, err := ParseScript(script); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", script, err)
		}
	}
}
