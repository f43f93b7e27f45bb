package rebound_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/backoff"
	"github.com/rebound-go/rebound/internal/builtin"
)

// typedKeys reads steps.go, and returns the strings in each build method, under the kind that it builds.
func typedKeys(t *testing.T) map[string]map[string]bool {
	file, err := parser.ParseFile(token.NewFileSet(), "steps.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]map[string]bool{}
	for _, decl := range file.Decls {
		keys := map[string]bool{}
		ast.Inspect(decl, func(n ast.Node) bool {
			if literal, ok := n.(*ast.BasicLit); ok {
				keys[strings.Trim(literal.Value, `"`)] = true
			}
			if selector, ok := n.(*ast.SelectorExpr); ok {
				if from, _ := selector.X.(*ast.Ident); from != nil && from.Name == "builtin" {
					all[strings.ToUpper(selector.Sel.Name)] = keys
				}
			}
			return true
		})
	}
	return all
}

func TestEveryStepAndKeyHasATypedForm(t *testing.T) {
	typed := typedKeys(t)
	typed["RETRY"]["retries"] = true // it is MaxAttempts less one
	for _, kind := range builtin.Kinds() {
		for _, key := range kind.Keys {
			if !typed[strings.ReplaceAll(kind.Name, "_", "")][key.Name] {
				t.Errorf("no struct in steps.go sets %s's %s", kind.Name, key.Name)
			}
		}
	}
}

func TestEveryFieldReachesThePolicy(t *testing.T) {
	samples := []any{2, 3, 7, 200, 503, 0.3, 3.0, 3 * time.Second, "name", true, backoff.Full(), []int{503}, []int{7}, []string{"PUT"}, []string{"ABORTED"}}
	describe := func(step rebound.Step) (string, bool) {
		p, err := rebound.New([]rebound.Step{step})
		if err != nil {
			return err.Error(), strings.Contains(err.Error(), "needs a store")
		}
		return p.String(), true
	}
	for _, base := range []rebound.Step{
		rebound.Timeout{Duration: sec}, rebound.Deadline{Duration: sec}, rebound.Retry{Budget: 0.1}, rebound.CircuitBreaker{},
		rebound.Limit{Limit: 5}, rebound.Bulkhead{MaxConcurrent: rebound.Auto}, rebound.Hedge{Quantile: 0.9}, rebound.Fault{Rate: 0.1},
	} {
		before, _ := describe(base)
		for field := range reflect.TypeOf(base).Fields() {
			reached := field.Name == "After" || field.Name == "Max" && base == rebound.Limit{Limit: 5} // they exclude what the base sets
			for _, sample := range samples {
				changed := reflect.New(reflect.TypeOf(base)).Elem()
				changed.Set(reflect.ValueOf(base))
				if value := reflect.ValueOf(sample); value.CanInt() == (changed.FieldByIndex(field.Index).CanInt() || changed.FieldByIndex(field.Index).CanUint()) && value.CanConvert(field.Type) {
					changed.FieldByIndex(field.Index).Set(value.Convert(field.Type))
					after, valid := describe(changed.Interface().(rebound.Step))
					reached = reached || valid && after != before
				}
			}
			if !reached {
				t.Errorf("%T's %s changes nothing", base, field.Name)
			}
		}
	}
}
