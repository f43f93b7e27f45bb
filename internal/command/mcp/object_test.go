package mcp

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func FuzzAnObjectIsReadAndWrittenAsEncodingJSONWould(f *testing.F) {
	for _, seed := range []string{
		`{}`, `null`, `[{"a":1}]`, `{"a":1`, `{"a":1}{}`, `{"id":1,"id":"2","\u0069d":null}`, "{\"\xff\":\"\xff\"}",
		` { "a" : [ 1 , {"b":"}"} ] , "c\"" : "\\" , "d" : { "e" : "\\\",:" } , "" : -1e3 } `,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		decoded := func(text []byte) (o object) {
			_ = json.Unmarshal(text, &o)
			return o
		}
		got, want := objectOf(text), decoded(text)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		for name, value := range want {
			var unquoted string
			_ = json.Unmarshal(value, &unquoted)
			if got.text(name) != unquoted || !reflect.DeepEqual(got.child(name), decoded(value)) {
				t.Errorf("%q is read as %q or %q", value, got.text(name), got.child(name))
			}
		}
		if want != nil {
			want["id"] = json.RawMessage("7")
			if written := got.with("id", want["id"]); !reflect.DeepEqual(decoded(written), want) {
				t.Errorf("it is written as %q", written)
			}
		}
	})
}

func TestLinesThatFillTheBufferStayWholeAndApart(t *testing.T) {
	var want, got []string
	for i, size := range []int{1, 64<<10 - 1, 64 << 10, 200 << 10, 2, 128 << 10} {
		want = append(want, strings.Repeat(string(rune('a'+i)), size))
	}
	err := eachLine(strings.NewReader(strings.Join(want, "\n")), func(line []byte) { got = append(got, string(line)) })
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %d lines, and %v", len(got), err)
	}
}
