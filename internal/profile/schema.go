package profile

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/spec"
)

type object = map[string]any

// Schema returns a JSON Schema for profile files, made from the table of keys. It
// is for editors: it knows each key in its usual case, and not how keys conflict.
func Schema() []byte {
	line := object{"type": "string", "description": "A policy line, such as TIMEOUT(3s) > RETRY(3) > CB(50%)."}
	keys := properties(builtin.Retry)
	keys["pipeline"] = line
	keys["mode"] = object{"enum": modes, "default": retryFirst,
		"description": "RETRY_FIRST is RETRY > CB, CB_FIRST is CB > RETRY, and PIPELINE takes the line in pipeline."}
	keys["ignore"] = object{"type": []string{"string", "array"}, "items": object{"type": "string"},
		"description": "The codes of findings that rebound check is to pass over in this profile."}
	keys["match"] = object{"type": []string{"string", "array"}, "items": object{"type": "string"},
		"description": "The requests that the profile is for, as patterns of net/http's ServeMux, such as GET /orders/{id}."}
	for _, s := range sections {
		keys[s.Section] = object{"description": s.Summary, "anyOf": []any{
			mapping(properties(s)), valueSchema(&s.Keys[0]), object{"const": "none"},
		}}
	}
	schema, _ := json.MarshalIndent(object{
		"$schema":              "http://json-schema.org/draft-07/schema#",
		"title":                "Rebound profiles",
		"type":                 "object",
		"properties":           object{"$schema": object{"type": "string"}},
		"patternProperties":    object{`^(x-|\.)`: object{"description": "Holds an anchor."}},
		"additionalProperties": object{"anyOf": []any{line, mapping(keys)}},
	}, "", "  ")
	return append(schema, '\n')
}

func mapping(keys object) object {
	return object{"type": "object", "properties": keys, "additionalProperties": false}
}

func properties(kind *spec.Kind) object {
	keys := object{}
	for _, key := range kind.Keys {
		schema := valueSchema(&key)
		schema["description"] = key.Help
		if initial := key.Default.String(); initial != "" {
			schema["default"] = initial
		}
		for _, name := range spellings(&key) {
			keys[name] = schema
		}
	}
	return keys
}

func valueSchema(key *spec.Key) object {
	var forms []any
	add := func(form spec.Form, schemas ...any) {
		if key.Form&form != 0 {
			forms = append(forms, schemas...)
		}
	}
	text := func(pattern string) object { return object{"type": "string", "pattern": "^(" + pattern + ")$"} }
	const number = `[0-9]*\.?[0-9]+`
	add(spec.Count, object{"type": "integer", "minimum": key.Min, "maximum": key.Max}, text("[0-9]+"))
	add(spec.Duration, text("("+number+" ?(ns|us|µs|ms|s|min|m|h|d) ?)+|P[0-9.WDTHMS]+"))
	add(spec.Rate, text("[0-9]+ ?/ ?[0-9a-zA-Z.]+"))
	add(spec.Quantile, text("p"+number))
	add(spec.Zero, object{"enum": []any{0, "0"}})
	add(spec.Factor, object{"type": "number", "minimum": 1}, text(number))
	add(spec.Percent, object{"type": "number", "exclusiveMinimum": 1, "maximum": 100})
	add(spec.Fraction, object{"type": "number", "exclusiveMinimum": 0, "maximum": 1})
	add(spec.Percent|spec.Fraction, text(number+" ?%?"))
	add(spec.Name, text("[A-Za-z0-9_.-]{1,"+strconv.Itoa(spec.MaxName)+"}"))
	item := []string{"string", "integer"}
	add(spec.Lists, object{"type": item}, object{"type": "array", "items": object{"type": item}})
	if key.Words != "" {
		forms = append(forms, object{"enum": strings.Split(key.Words, "|")})
	}
	if key.Words == "true|false" { // which YAML reads as no text
		forms = append(forms, object{"type": "boolean"})
	}
	return object{"anyOf": forms}
}
