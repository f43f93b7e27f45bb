package profile_test

import (
	"os"
	"strings"
	"testing"
)

func TestProfilesOfTheFirstReleaseGiveTheSameLines(t *testing.T) {
	file, err := os.ReadFile("testdata/v1/profiles.yaml")
	lines, _ := os.ReadFile("testdata/v1/lines.txt")
	if err != nil || len(lines) == 0 {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(lines)) {
		name, want, _ := strings.Cut(strings.TrimSpace(line), " ")
		if got := lineOf(string(file), name); got != want {
			t.Errorf("%s: %s, want %s", name, got, want)
		}
	}
}
