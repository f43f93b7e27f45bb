package status

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"github.com/rebound-go/rebound/reboundadmin"
)

// No report can steer the terminal that shows it, as a table or as JSON.
func FuzzReport(f *testing.F) {
	const row = `"state":"open\u001b[2J","host":"a\u202e.test","marks":["\u0007"],"key":"\r"`
	f.Add(`{"health":"ok","summary":"\u009b","policies":[{"name":"\u001b]0;x","line":"\t",` + row + `,"keys":[{` + row + `}]}],"morePolicies":-1}`)
	f.Add(`{"unused":[{"name":"\b","line":"\u2028"}],"changes":[{"policy":"\u0000","host":"\u007f","text":"\u0085","times":2,"otherKeys":3}]}`)
	f.Fuzz(func(t *testing.T, answer string) {
		var report reboundadmin.Report
		_ = json.Unmarshal([]byte(answer), &report) // as the client does
		var shown strings.Builder
		if err := WriteJSON(&shown, report, " "); err == nil && !json.Valid([]byte(shown.String())) {
			t.Error(shown.String())
		}
		shown.WriteString(Format(&report, func(_ reboundadmin.Health, text string) string { return text }))
		if strings.ContainsFunc(shown.String(), func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("%q", shown.String())
		}
	})
}
