package cli

import (
	"net"
	"os"
	"strings"
	"testing"
)

func TestTheProxyNamesWhatIsWrongAndDoesNotStart(t *testing.T) {
	withFiles(t)
	if err := os.WriteFile("shared.yaml", []byte("pay: {match: /pay, pipeline: 'CB(shared:pay)'}"), 0o600); err != nil {
		t.Fatal(err)
	}
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()
	const upstream = "--upstream http://127.0.0.1:1 "
	for args, want := range map[string]string{
		"":                                             "with --upstream",
		"--upstream localhost:80":                      "--upstream 1 of 1: write http://",
		upstream + "--upstream ftp://a:secret@b":       "--upstream 2 of 2",
		"--upstream http://a:70000":                    "--upstream 1 of 1",
		"--upstream http://a/b/../c":                   "must not have ..",
		upstream + "-p RETYR":                          "did you mean RETRY?",
		upstream + "-p CB --preset standard":           "one policy",
		upstream + "-p CB(shared:pay)":                 "the proxy shares no state",
		upstream + "-f shared.yaml":                    "shared.yaml:1:",
		upstream + "-f bad.yaml":                       "bad.yaml:1:7: ",
		upstream + "-f two.yaml":                       "choose a profile",
		upstream + "-f two.yaml --profile c":           `"c"`,
		upstream + "--guard LIMT":                      "--guard: column 1",
		upstream + "--guard RETRY(3)":                  "--guard: ",
		upstream + "--guard CB(shared:pay)":            "the proxy shares no state",
		upstream + "--protocol h3":                     "auto, http1 or http2",
		upstream + "--ca one.yaml":                     "no certificate",
		upstream + "--drain 5":                         "no unit",
		upstream + "--client-timeout 0":                "more than 0",
		upstream + "--log-paths":                       "goes with --access-log",
		upstream + "--access-log absent/log":           "--access-log: ",
		upstream + "--token-file a":                    "goes with --admin",
		upstream + "--listen " + taken.Addr().String(): "--listen: ",
		upstream + "--admin " + taken.Addr().String():  "--admin: ",
	} {
		status, stdout, stderr := execute(strings.Fields("proxy " + args)...)
		if status != exitUsage || stdout != "" || !strings.Contains(stderr, want) || strings.Contains(stderr, "secret") {
			t.Errorf("%s: %d %q %q, want %q", args, status, stdout, stderr, want)
		}
	}
}

func TestTheProxyTakesTheRightProfileForUnroutedRequests(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{
		"only: RETRY(2)":                                "only",
		"only: {match: /a, retries: 1}":                 "",
		"a: {match: /a, retries: 1}\nb: RETRY(2)":       "",
		"a: {match: /a, retries: 1}\nDefault: RETRY(2)": "Default",
	} {
		if err := os.WriteFile("f.yaml", []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := (&source{files: []string{"f.yaml"}}).unrouted(); got != want || err != nil {
			t.Errorf("%q: %q, %v", text, got, err)
		}
	}
}
