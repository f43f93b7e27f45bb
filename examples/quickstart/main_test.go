package main

import (
	"strings"
	"testing"
)

func TestQuickstartShowsRetriesABreakerAndAFallback(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"attempt 3: HTTP 503", "waiting 400ms", "attempt 4: HTTP 200", "is now open", "(cached)", "saw only 3"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}
