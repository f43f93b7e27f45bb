package engine

import (
	"strings"
	"testing"

	"github.com/rebound-go/rebound/internal/spec"
)

type keysAlone struct{}

func (keysAlone) Explain(*spec.Sentences, *spec.Step, spec.Policy) {}

func TestAKindThatIsOnlyDeclaredDoesNotRun(t *testing.T) {
	step := &spec.Step{Kind: &spec.Kind{Name: "NEW"}, Settings: keysAlone{}}
	if _, err := New(spec.Policy{step}, Options{MaxKeys: 1}); err == nil || !strings.Contains(err.Error(), "NEW cannot be run") {
		t.Error(err)
	}
}
