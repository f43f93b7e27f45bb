//go:build unix

package mcp

import (
	"os"
	"strings"
	"testing"
	"time"
)

// configure changes the server's behaviour from its next message on. See serve for the words.
func (a *agent) configure(words string) {
	if err := os.WriteFile(a.log+".conf", []byte(words), 0o600); err != nil {
		a.t.Fatal(err)
	}
}

func (a *agent) wantRuns(tag string, want int) {
	a.t.Helper()
	if log := a.serverGot(""); strings.Count(log, `"tag":"`+tag+`"`) != want {
		a.t.Errorf("want %d runs of %s in:\n%s", want, tag, log)
	}
}

func (a *agent) listTools() {
	a.send(`"id":"list","method":"tools/list","params":{"cursor":"2"}`)
	a.want(`"readOnlyHint":true`)
}

func (a *agent) shakeHands() {
	a.send(`"id":"hello","method":"initialize","params":{"capabilities":{"roots":{}}}`)
	a.want("odd")
	a.send(`"method":"notifications/initialized"`)
}

func (a *agent) giveRoots(after time.Duration) {
	id := objectOf([]byte(a.want("roots/list")))["id"]
	time.Sleep(after)
	a.send(`"id":%s,"result":{"roots":[{"uri":"file:///project"}]}`, id)
}

// crashWithRoots leaves a dead server that had been given the roots.
func crashWithRoots(t *testing.T, policy string) *agent {
	a := connect(t, policy)
	a.configure("roots")
	a.shakeHands()
	a.giveRoots(0)
	a.send(`"id":"list","method":"tools/list"`)
	a.want("send")
	a.call("1", "send", "crash")
	a.want("outcome is unknown")
	return a
}

func TestAfterARestartCallsWaitUntilTheServerHasAppliedTheRoots(t *testing.T) {
	a := crashWithRoots(t, thrice)
	a.send(`"id":2,"method":"resources/read"`)
	a.call("3", "send", "bounds")
	a.giveRoots(200 * time.Millisecond)
	a.want(`"id":2`)
	a.want("within the roots")
	a.serverGot(`crash.*project.*resources/read.*bounds`)
}

func TestAServerThatIsDeniedItsRootsGetsNoCall(t *testing.T) {
	a := crashWithRoots(t, "RETRY(1)")
	a.call("2", "send", "bounds")
	a.want("roots/list")
	if both := a.want(`"requestId"|"id":2`) + a.want(`"requestId"|"id":2`); !strings.Contains(both, "asked for the roots, and got no answer") {
		t.Error(both)
	}
	a.wantRuns("2", 0)
}

func TestAServerThatNoLongerAsksForTheRootsIsUsedInTheEnd(t *testing.T) {
	a := crashWithRoots(t, thrice)
	a.configure("")
	a.call("2", "send", "ok")
	a.want("done 2")
}

func TestHintsEndWithTheServerThatGaveThem(t *testing.T) {
	a := connect(t, thrice)
	a.listTools()
	a.configure("writes")
	a.call("1", "read", "crash")
	a.want("The outcome is unknown")
	a.wantRuns("1", 1)
	a.call("2", "read", "503")
	a.want(`"text":"HTTP 503"`)
	a.wantRuns("2", 1)
}

func TestANewServersHintDoesNotExcuseRepeatingAWrite(t *testing.T) {
	a := connect(t, thrice)
	a.configure("writes")
	a.call("1", "read", "ok")
	a.want("done")
	a.send(`"id":"list","method":"tools/list","params":{"cursor":"2"}`)
	a.want(`"readOnlyHint":false`)
	a.configure("")
	a.call("2", "read", "crash,ok")
	a.want("The outcome is unknown")
	a.wantRuns("2", 1)
}

func TestHintsExpireWithTheirList(t *testing.T) {
	a := connect(t, thrice)
	a.configure("brief")
	a.listTools()
	a.call("1", "read", "503,503,ok")
	a.want("done")
	a.configure("brief writes")
	a.call("2", "read", "503")
	a.want(`"text":"HTTP 503"`)
	a.wantRuns("2", 1)
}

func TestAHintThatChangesBetweenAttemptsEndsThem(t *testing.T) {
	a := connect(t, thrice)
	a.listTools()
	a.call("1", "read", "503,change,ok")
	a.want("list_changed")
	if text := a.want("no longer says.*The outcome is unknown"); strings.Contains(strings.ToLower(text), "try again") {
		t.Error(text)
	}
	a.wantRuns("1", 2)
}
