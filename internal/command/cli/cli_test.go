package cli

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func execute(args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = Main(append([]string{}, args...), &out, &errs)
	return status, out.String(), errs.String()
}

func withFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"one.yaml":    "only: RETRY(7)",
		"two.yaml":    "a: RETRY(jitter:full)\nb:\n  retries: 1\n  methods: POST\n  jitter: full",
		"bad.yaml":    "a: CB(window:1)\nb: RETRY(3)\nc: {timeout: 600}",
		"ignore.yaml": "a: {pipeline: RETRY(3), ignore: [no-jitter]}\nb: {retries: 2, methods: POST, ignore: 'no-jitter, repeats-writes'}\nc: RETRY(3)",
		"typo.yaml":   "a: {retries: 2, ignore: no-jiter}",
		"tabs.yaml":   "a:\n\tretries: 1",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestStatusesAndStreams(t *testing.T) {
	withFiles(t)
	for _, c := range []struct {
		args           string
		status         int
		stdout, stderr string // empty means that nothing is written
	}{
		{"", 0, "Examples:", ""},
		{"--version", 0, "rebound version ", ""},
		{"completion zsh", 0, "compdef", ""},
		{"__complete explain -f two.yaml --profile b", 0, "a\nb\n", "Completion"},
		{"explian", 2, "", "explain"},
		{"explain", 0, "RETRY(4, waitDuration:200ms", ""},
		{"explain -p TIMEOUT(3s)>RETRY(3)", 0, "Longest time:  11s", ""},
		{"explain --preset standard", 0, "4s     7s", ""},
		{"explain -f one.yaml", 0, "Most attempts: 7", ""},
		{"explain -f two.yaml --profile B", 0, "resends POST", ""},
		{"explain -f two.yaml", 2, "", `--profile; it has "a", "b"`},
		{"explain -f bad.yaml --profile b", 2, "", "bad.yaml:1:7: "},
		{"check --strict -p RETRY(3) --ignore no-jitter", 0, "1 finding was ignored", ""},
		{"check --strict -p RETRY(3,methods:POST) --ignore no-jitter", 1, "repeats-writes", ""},
		{"check --strict -p CB(shadow:true)", 0, "0 errors, 0 warnings, 1 note", ""},
		{"check --strict -p CB(force:open)", 1, "warning[breaker-forced]", ""},
		{"check --strict -p FAULT(5%)", 1, "FAULT fails 5% of what passes it", ""},
		{"check --ignore no-jiter", 2, "", "did you mean no-jitter?"},
		{"check --ignore invalid", 2, "", "cannot be ignored"},
		{"check --strict -f ignore.yaml --profile a", 0, "1 finding was ignored", ""},
		{"check --strict -f ignore.yaml --profile b", 0, "2 findings were ignored", ""},
		{"check --strict -f ignore.yaml", 1, "ignore.yaml:3:4: warning[no-jitter]", ""},
		{"check -f typo.yaml", 2, "no-jitter", "typo.yaml:1:25: error[invalid]"},
		{"explain -f absent.yaml", 2, "", "absent.yaml"},
		{"explain -p CB(0.5)", 2, "", "  CB(0.5)\n     ^"},
		{"explain -p CB -p CB", 2, "", "one policy"},
		{"explain --profile a", 2, "", "-f"},
		{"explain --preset standrd", 2, "", "did you mean standard?"},
		{"explain RETRY(3)", 2, "", "with -p"},
		{"explain --nope", 2, "", "--help"},
		{"check --strict", 0, "No problems", ""},
		{"check -p RETRY(3)", 0, "warning[no-jitter]", ""},
		{"check -p RETRY(3) --strict", 1, "fix: add jitter", ""},
		{"check -p DEADLINE(1s)>TIMEOUT(2s)", 1, "1 error, 0 warnings", ""},
		{"check -p CB(window:1)", 1, "error[breaker-never-opens]", ""},
		{"check -p RETYR", 2, "", "did you mean RETRY?"},
		{"check -f two.yaml", 0, "two.yaml:4:3: warning[repeats-writes]", ""},
		{"check -f two.yaml --profile a --strict", 0, "No problems", ""},
		{"check -f bad.yaml", 2, "bad.yaml:2:4: warning[no-jitter]", "bad.yaml:3:14: error[invalid]"},
		{"check -f tabs.yaml", 2, "", "fix: use spaces"},
		{"flaky --script 50", 2, "", "item 1"},
		{"flaky --fail-rate 30", 2, "", "30%"},
		{"flaky --seed 3", 2, "", "--fail-rate"},
		{"gen go --package api", 0, "package api\n", ""},
		{"gen fetch -p RETRY>CB", 2, "", "fetch cannot express CB; change the policy, or give --lossy"},
		{"gen fetch -p RETRY>CB --lossy", 0, "Not as in the policy: CB: left out", "CB: left out"},
		{"gen grpc --preset standard", 0, `"maxAttempts": 4`, "note: gRPC always waits"},
		{"gen", 2, "", "axios, fetch"},
		{"plot", 2, "", "backoff or limit"},
		{"plot backoff --attempts 4", 0, "Exponential           7s", ""},
		{"plot backoff --base 5", 2, "", "--base: enter a duration"},
		{"plot limit --burst 5 --start 90 --rate 25", 0, "Fixed window: most in a window: 10", ""},
		{"plot limit --json", 0, `"mostInWindow": 9`, ""},
		{"plot limit --svg out.svg", 0, "Throttled", ""},
		{"plot limit --svg absent/out.svg", 2, "", "absent"},
		{"sim thundering-herd", 0, "jittered: normal at 25s", ""},
		{"sim thundering-herd -p CB -p RETRY --preset standard -f one.yaml", 0, "\nonly: ", ""},
		{"sim thundering-herd -f two.yaml --profile b --json", 0, `"name": "b"`, ""},
		{"sim write-contention --print", 0, "contention: {", ""},
		{"sim retry-strom", 2, "", "did you mean retry-storm?"},
		{"sim one.yaml", 2, "", `one.yaml:1:1: a scenario has no key "only"`},
		{"sim", 2, "", "give one scenario"},
		{"run", 125, "", "give the command"},
		{"run -p RETYR -- true", 125, "", "did you mean RETRY?"},
		{"run --nope -- true", 125, "", "--nope"},
		{"run --grace 5 -- true", 125, "", "no unit"},
		{"run --retry-match ( -- true", 125, "", "--retry-match"},
		{"run --spool-limit 1TB -- true", 125, "", "GiB"},
	} {
		status, stdout, stderr := execute(strings.Fields(c.args)...)
		has := func(got, want string) bool { return strings.Contains(got, want) && (got == "") == (want == "") }
		if status != c.status || !has(stdout, c.stdout) || !has(stderr, c.stderr) || strings.Contains(stdout+stderr, "\x1b") {
			t.Errorf("%s: status %d\nstdout: %.900s\nstderr: %s", c.args, status, stdout, stderr)
		}
	}
}

func TestJSON(t *testing.T) {
	withFiles(t)
	for args, wants := range map[string][]string{
		"explain --json -p TIMEOUT(1s)>RETRY(2,jitter:20%)": {
			`"policy":"TIMEOUT(1s)>RETRY(2,jitter:20%)"`, `"maxAttempts":2,`, `"waits":[{"minMs":1000,"maxMs":1200,`, `"worstCaseMs":3200}`,
		},
		"explain --json -p CB":     {`"waits":[]`, `"worstCaseMs":null`},
		"check --json":             {`{"findings":[],"errors":0,"warnings":0,"notes":0,"ignored":0}`},
		"check --json -f bad.yaml": {`"code":"breaker-never-opens"`, `"file":"bad.yaml","profile":"c","line":3,"column":14`, `"errors":2`},
	} {
		_, stdout, stderr := execute(strings.Fields(args)...)
		for _, want := range wants {
			if !json.Valid([]byte(stdout)) || stderr != "" || !strings.Contains(strings.Join(strings.Fields(stdout), ""), want) {
				t.Errorf("%s: no %s in %s%s", args, want, stdout, stderr)
			}
		}
	}
}
