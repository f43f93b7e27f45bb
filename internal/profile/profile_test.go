package profile_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/rebound-go/rebound/internal/profile"
	"github.com/rebound-go/rebound/internal/yamlfile"
)

const clean = `production:
  mode: RETRY_FIRST
  maxAttempts: 3
  waitDuration: PT1S
  circuitBreaker:
    failureRateThreshold: 50
    minimumNumberOfCalls: 5
    waitDurationInOpenState: PT1M
    permittedCallsInHalfOpen: 2
`

func lineOf(text, name string) string {
	set, err := profile.Parse("f.yaml", []byte(text))
	if err != nil {
		return err.Error()
	}
	p, err := set.Find(name)
	if err != nil {
		return err.Error()
	}
	return p.Steps.String()
}

func TestAFileAsPeopleSaveItGivesTheSamePolicy(t *testing.T) {
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"clean":          clean,
		"BOM and CRLF":   "\ufeff" + edit("\n", "\r\n"),
		"UTF-16":         string(wide),
		"comments":       "# ours\n" + edit("\n", "  # why\n\n"),
		"markers":        "---\n" + clean + "---\n",
		"no last line":   strings.TrimSpace(clean),
		"upper case":     strings.ToUpper(clean),
		"lower case":     strings.ToLower(clean),
		"snake, kebab":   edit("maxAttempts", "max_attempts", "circuitBreaker", "circuit-breaker", "RETRY_FIRST", "retry-first"),
		"quoted numbers": edit(": 3", `: "3"`, ": 50", ": '50'"),
		"percent":        edit(": 50", ": 50 %", ": 3", ": 3.0"),
		"short names":    edit("failureRateThreshold", "failureRate", "waitDurationInOpenState: PT1M", "wait: 60s", "waitDuration:", "initialDelay:"),
		"JSON": "{\n\t\"$schema\": \".\\/s.json\",\n\t\"production\": {\"maxAttempts\": 3, \"waitDuration\": \"1s\",\n" +
			`"circuitBreaker": {"failureRate": 50, "minCalls": 5, "wait": "1m", "halfOpen": 2}}}`,
		"anchors": "x-cb: &cb {failureRate: 50, minCalls: 5, wait: 1m, halfOpen: 9}\n" +
			"base: &base {maxAttempts: &n 3, initialDelay: 9s, timeout: 1s}\nother: &other {maxAttempts: 7}\n" +
			"production:\n  waitDuration: 1s\n  <<: [*base, *other]\n  timeout: none\n  circuitBreaker: {<<: *cb, permittedCallsInHalfOpen: 2}\n",
		"folded line": "production: >\n  RETRY(3, waitDuration: 1s) >\n  CB(50%, minCalls:5, wait:1m, halfOpen:2)\n",
	} {
		if got := lineOf(text, "production"); got != "RETRY(3, waitDuration:1s) > CB(50%, minCalls:5, wait:1m, halfOpen:2)" {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestKeysBecomeStepsInTheModesOrder(t *testing.T) {
	for keys, want := range map[string]string{
		"{circuitBreaker: 60%, retries: 2, timeout: 1s, deadline: 9s}":                               "DEADLINE(9s) > TIMEOUT(1s) > RETRY(retries:2) > CB(60%)",
		"{mode: CB_FIRST, circuitBreaker: {}}":                                                       "CB > RETRY",
		"{bulkhead: 5, limit: {rate: 9/s, burst: 1}, hedge: p95, retries: 1}":                        "RETRY(retries:1) > HEDGE(p95) > BULKHEAD(5) > LIMIT(9/s, burst:1)",
		"{circuitBreaker: {}}":                                                                       "CB",
		"{timeout: {duration: 1s, idle: none}}":                                                      "TIMEOUT(1s, idle:none)",
		"{circuitBreaker: {slidingWindowSize: 10, permitted-number-of-calls-in-half-open-state: 2}}": "CB(window:10, halfOpen:2)",
		"{ignore: no-jitter, retries: 1}":                                                            "RETRY(retries:1)",
		"{pipeline: RETRY(2)}":                                                                       "RETRY(2)",
		"{mode: pipeline, pipeline: CB}":                                                             "CB",
		`{status: [503, "429"], methods: "put, post", exit: []}`:                                     "RETRY(status:429|503, methods:PUT|POST, exit:none)",
	} {
		if got := lineOf("a: "+keys, "a"); got != want {
			t.Errorf("%s: %s, want %s", keys, got, want)
		}
	}
}

func TestAProfileMayBeNamedPipelineIfItIsAMapping(t *testing.T) {
	if got := lineOf("pipeline:\n  mode: PIPELINE\n  pipeline: RETRY(2) > CB", "pipeline"); got != "RETRY(2) > CB" {
		t.Error(got)
	}
	if got := lineOf("pipeline:\n  retries: many", "pipeline"); !strings.Contains(got, ":2:12: retries") {
		t.Error(got)
	}
}

func TestMistakesGiveThePlaceAndTheFix(t *testing.T) {
	for _, c := range [][3]string{
		{"", "f.yaml: ", "empty"},
		{"# nothing\n---\n", "f.yaml: ", "empty"},
		{"a:\n  maxBackoff: 1s", ":2:3:", "did you mean maxWait?"},
		{"a:\n  ignore: {no-jitter: true}", ":2:11:", "must list the codes"},
		{"RETRY(3)", ":1:1:", "map names to profiles"},
		{"a:\n\tmaxAttempts: 3", ":2:1:", "tab, which YAML does not allow; use spaces"},
		{"a:\n  retries: 3\n\tjitter: full", ":3:1:", "use spaces"},
		{"a:\n  retries: 3\n jitter: full", ":3:2:", "indent this line"},
		{"a: RETRY(retries: 3)", ":1:17:", "put quotes"},
		{"a: \"RETRY\nb: CB\n", ":3:1:", "starts on line 1"},
		{"```yaml\na: CB\n```", ":1:1:", "Markdown fence"},
		{"a:\n  mode:\u00a0CB_FIRST\n  retries: 1", ":3:10:", "no-break space"},
		{"a: CB\n# caf\xe9\n", ":2:6:", "UTF-8"},
		{"a: CB\ncircuitBreaker:\n  timeout: 2s", ":2:1:", "indent it under one"},
		{"a: CB\nstatus: RETRY(jiter:1)", ":2:15:", "did you mean jitter?"},
		{"a:\n  <<: {retries: 1}\n  <<: {retries: 2}", ":3:3:", "given twice"},
		{"a:\n  maxAttempts:3", ":2:3:", "put a space"},
		{"a:\n\u00a0\u00a0retries: 3", ":2:1:", "no-break"},
		{"a:\n  status: !404 503", ":2:11:", "tag"},
		{"a: CB\nb: CB\nA: CB", ":3:1:", `repeats "a" on line 1; remove or rename`},
		{"a:\n  maxWait: 1s\n  max_delay: 2s", ":3:3:", "repeats"},
		{"a: CB\n---\nb: CB", ":2:1:", "second document"},
		{"a:\n  maxAtempts: 3", ":2:3:", "did you mean maxAttempts?"},
		{"a:\n  circuitBreakr: {}", ":2:3:", "did you mean circuitBreaker?"},
		{"a:\n  circuitBreaker:\n    minimumNumberOfCall: 3", ":3:5:", "did you mean minimumNumberOfCalls?"},
		{"a:\n  waitDuration: 600", ":2:17:", `waitDuration "600" has no unit; write 600ms or 600s`},
		{"a:\n  timeout: 600", ":2:12:", `timeout "600" has no unit; write 600ms or 600s`},
		{"a:\n  circuitBreaker:\n    failureRateThreshold: 0.5", ":3:27:", "write 50% or 0.5%"},
		{"a:\n  circuitBreaker:\n  failureRateThreshold: 50", ":3:3:", "belongs under circuitBreaker; indent it"},
		{"a:\n  circuitBreaker:\n    maxAttempts: 5", ":3:5:", "unindent it"},
		{"a:\n  retries: 1\ncircuitBreaker:\n  minCalls: 5", ":3:1:", "indent it under one"},
		{"a: CB\nmaxAttempts: 5", ":2:1:", "indent it under one"},
		{"a:\n  retries: 1\n  search:\n    retries: 2", ":3:3:", "unindent it"},
		{"a:\n  retry:\n    retries: 2", ":2:3:", "directly in the profile"},
		{"a:", ":1:1:", "needs a policy line"},
		{"a: {timeout: none}", ":1:1:", "has no step"},
		{"a:\n  circuitBreaker:", ":2:3:", "is empty"},
		{"a:\n  jitter:", ":2:3:", "has no value"},
		{"a:\n  retries: [1]", ":2:12:", "must be a whole number"},
		{"a:\n  mode: CB_FRIST", ":2:9:", "did you mean CB_FIRST?"},
		{"a:\n  mode: PIPELINE", ":2:9:", "needs a line"},
		{"a:\n  mode: CB_FIRST\n  pipeline: CB", ":2:9:", "contradicts"},
		{"a:\n  pipeline: CB\n  retries: 1", ":3:3:", "would be ignored"},
		{"a:\n  maxAttempts: 2\n  retries: 1", ":3:3:", "keep one"},
		{"\ufeffa: 'CB > RETRY(jiter:1)'", ":1:16:", "did you mean jitter?"},
		{"a:\r\n  pipeline: >-\r\n    CB >\r\n    RETRY(0)\r\n", ":4:11:", "from 1 to"},
		{"retrykit:\n  profiles:\n    a: {maxAttempts: 3}", ":1:1:", "TIMEOUT here limits each attempt"},
		{"a: &a\n  <<: *a", ":2:7:", "without end"},
		{"a: &a CB\nb: {<<: *a}", ":2:9:", "merges keys"},
		{"a: *b", ":1:4:", "unknown anchor"},
		{"b: CB", "f.yaml: ", `no profile named "a"; it has "b"`},
	} {
		if got := lineOf(c[0], "a"); !strings.HasPrefix(got, "f.yaml:") || !strings.Contains(got, c[1]) || !strings.Contains(got, c[2]) {
			t.Errorf("%q: %s; want %s and %s", c[0], got, c[1], c[2])
		}
	}
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestFilesPastTheLimitsAreRefusedCheaply(t *testing.T) {
	lists, merges := "a0: &a0 [x, x]\n", "a0: &a0 {retries: 1}\n"
	for i := 1; i < 100; i++ {
		lists += fmt.Sprintf("a%d: &a%d [*a%d, *a%[3]d]\n", i, i, i-1)
		merges += fmt.Sprintf("a%d: &a%d {<<: [*a%d, *a%[3]d]}\n", i, i, i-1)
	}
	chain := "a: " + strings.Repeat("{<<: ", 1000) + "{"
	for i := range 5000 {
		chain += fmt.Sprintf("k%d: 1,", i)
	}
	for text, want := range map[string]string{
		chain + strings.Repeat("}", 1001): "no key", "a: {" + strings.Repeat("a,", 500_000) + "}": "150,000",
		lists: "aliases expand", merges: "aliases expand",
		"a: CB\n" + strings.Repeat("#", yamlfile.MaxSize): "1 MiB", strings.Repeat("[", 100_000): "depth",
	} {
		var got string
		if bytes := allocated(func() { got = lineOf(text, "a") }); !strings.Contains(got, want) || bytes > 20<<20 {
			t.Errorf("%.30q: %s, with %d bytes", text, got, bytes)
		}
	}
}

func many(n int) []byte {
	var text []byte
	for i := range n {
		text = append(text, strings.Replace(clean, "production", fmt.Sprint("p", i), 1)...)
	}
	return text
}

func TestLoadingGrowsInProportion(t *testing.T) {
	cost := func(n int) uint64 {
		text := many(n)
		return allocated(func() {
			if set, err := profile.Parse("f", text); err != nil || len(set.Profiles) != n {
				t.Fatal(err)
			}
		})
	}
	if small, large := cost(100), cost(1000); large > 12*small {
		t.Errorf("100 profiles take %d bytes, and 1000 take %d", small, large)
	}
}

func BenchmarkParse(b *testing.B) {
	for _, n := range []int{100, 1000} {
		text := many(n)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				if _, err := profile.Parse("f", text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(clean))
	f.Add([]byte("x-a: &a {status: [503]}\nb: {<<: *a, timeout: 1s}\nc: >\n  CB >\n  RETRY(0)\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		set, err := profile.Parse("f", text)
		if _, placed := errors.AsType[*yamlfile.Error](err); err != nil && !placed || err == nil && len(set.Profiles[0].Steps) == 0 {
			t.Errorf("%v, %v", set, err)
		}
	})
}
