//go:build unix

package mcp

import (
	"testing"
	"time"
)

func TestAServerThatHangsForGoodIsRestarted(t *testing.T) {
	a := connect(t, "TIMEOUT(1s) > RETRY(60, waitDuration:1ms, budget:none)")
	a.listTools()
	a.call("1", "read", "freeze,ok")
	a.want("done 1")
}

func TestAWriteWaitsForTheNextServerAndIsNotLostWithOneThatHangs(t *testing.T) {
	a := connect(t, thrice)
	a.listTools()
	a.call("1", "read", "freeze")
	a.serverGot("freeze")
	a.send(`"method":"notifications/cancelled","params":{"requestId":1}`)
	time.Sleep(hangTime)
	a.call("2", "send", "ok")
	a.want("done 2")
	a.wantRuns("2", 1)
}

func TestASilentServerIsKeptWhileItMayBeAtWork(t *testing.T) {
	a := connect(t, thrice)
	a.listTools()
	a.call("1", "read", "busy")
	a.call("2", "read", "hang")
	a.serverGot(`"tag":"1"`)
	a.send(`"method":"notifications/cancelled","params":{"requestId":2}`)
	a.want("done 1")
	a.wantRuns("1", 1)
}

func TestAServerThatIsSlowToStartIsKept(t *testing.T) {
	a := connect(t, thrice)
	a.send(`"id":1,"method":"warm"`)
	a.send(`"method":"notifications/cancelled","params":{"requestId":1}`)
	a.call("2", "send", "ok")
	a.want("done 2")
}

func TestAWriteThatWasGivenUpHasLongerToFinish(t *testing.T) {
	a := connect(t, thrice)
	a.listTools()
	a.call("1", "send", "busy")
	a.serverGot(`"tag":"1"`)
	a.send(`"method":"notifications/cancelled","params":{"requestId":1}`)
	a.call("2", "send", "ok")
	a.want("done 2")
}

func TestTheTimeThatAUserTakesIsNotTheServers(t *testing.T) {
	a := connect(t, "TIMEOUT(2s) > "+thrice)
	a.listTools()
	a.call("1", "read", "ok")
	a.want("done")
	a.call("2", "read", "elicit")
	a.want("elicitation/create")
	time.Sleep(2500 * time.Millisecond)
	a.send(`"id":0,"result":{"action":"accept"}`)
	a.want("thanks")
	a.wantRuns("2", 1)
}
