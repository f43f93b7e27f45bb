package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/profile"
)

func TestTheSchemaAgreesWithTheLoader(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema.json", must(jsonschema.UnmarshalJSON(bytes.NewReader(profile.Schema())))); err != nil {
		t.Fatal(err)
	}
	schema := must(compiler.Compile("schema.json"))
	validate := func(text string) error {
		var value any
		if err := yaml.Load([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(must(json.Marshal(value))))))
	}
	for _, kind := range builtin.Kinds() {
		for _, key := range kind.Keys {
			for _, value := range append(strings.Split(key.Words, "|"), key.Example, key.Default.String()) {
				text := "{" + key.Name + ": " + value + "}"
				if kind.Section != "" {
					text = "{" + kind.Section + ": " + text + "}"
				}
				if err := validate("a: " + text); value != "" && err != nil {
					t.Errorf("%s: %v", text, err)
				}
			}
		}
	}
	for text, valid := range map[string]bool{
		string(must(os.ReadFile("../config/testdata/rebound.yaml"))):    true,
		"x-a: &a {minCalls: 1}\nb: {circuitBreaker: *a, status: [503]}": true,
		"a: {maxAtempts: 3}":     false,
		"a: {maxAttempts: 0}":    false,
		"a: {waitDuration: 600}": false,
		"a: {minCalls: 3}":       false,
		"a: {circuitBreaker: {shadow: true, force: open}, fault: 5%}": true,
		"a: {circuitBreaker: {shadow: 1}}":                            false,
		"a: {mode: FAST}":                                             false,
		"a: {circuitBreaker: 0.5}":                                    false,
	} {
		_, loadErr := profile.Parse("f", []byte(text))
		if err := validate(text); (err == nil) != valid || (loadErr == nil) != valid {
			t.Errorf("%s: the schema says %v, and the loader %v", text, err, loadErr)
		}
	}
}
