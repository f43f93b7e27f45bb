package e2e

import (
	"net/http"
	"strings"
	"time"

	"github.com/rebound-go/rebound/e2e/drivers"
	"github.com/rebound-go/rebound/reboundtest"
)

type (
	call  = drivers.Call
	reply = reboundtest.Reply
)

// A scenario is a call, what the server does, and how every client must end it.
type scenario struct {
	name     string
	call     call
	script   []reply
	attempts int           // requests that the server sees; all means the policy's limit
	status   int           // 0 is an error
	unknown  bool          // the error is marked as an unknown outcome
	asked    time.Duration // the server's wait
	only     string        // the clients that it applies to, if not every one
	either   bool          // it may be sent once, and return the 503
	again    bool          // it uses the server of the scenario before
}

const all = -1

var (
	statuses     = reboundtest.Statuses
	reset, stall = reply{Fault: reboundtest.Reset}, reply{Fault: reboundtest.Stall}
	post, put    = call{Method: "POST", Body: "pay 10 €"}, call{Method: "PUT", Body: "pay 10 €"}
	keyed        = call{Method: "POST", Body: "pay 10 €", Key: "k-1"}
)

func waitFor(retryAfter string) []reply {
	return []reply{{Status: 503, Header: http.Header{"Retry-After": {retryAfter}, "Date": {"Sun, 01 Mar 2026 12:00:00 GMT"}}}, {}}
}

// common runs under each preset's shape and each jitter.
var common = []scenario{
	{name: "503 twice", script: statuses(503, 503, 200), attempts: 3, status: 200},
	{name: "404", script: statuses(404), attempts: 1, status: 404},
	{name: "attempts run out", call: put, script: statuses(503), attempts: all, status: 503},
	{name: "Retry-After in seconds", script: waitFor("1"), attempts: 2, status: 200, asked: time.Second},
	{name: "Retry-After as a date", script: waitFor("Sun, 01 Mar 2026 12:00:01 GMT"), attempts: 2, status: 200, asked: time.Second},
	{name: "Retry-After too long", script: waitFor("3600"), attempts: 1, status: 503},
	{name: "Retry-After far too long", script: waitFor(strings.Repeat("9", 30)), attempts: 1, status: 503},
	{name: "Retry-After junk", script: waitFor("-5"), attempts: 2, status: 200},
	{name: "POST", call: post, script: statuses(503, 200), attempts: 1, status: 503},
	{name: "POST with a key", call: keyed, script: statuses(503, 503, 200), attempts: 3, status: 200},
	{name: "reset", script: []reply{reset, {}}, attempts: 2, status: 200},
	{name: "POST reset", call: post, script: []reply{reset, {}}, attempts: 1, unknown: true},
	{name: "POST with a key reset", call: keyed, script: []reply{reset, {}}, attempts: 2, status: 200},
}

func answer(status int, name, value string) reply {
	return reply{Status: status, Header: http.Header{name: {value}}}
}

func aborted(c call, when string) call {
	c.Abort = when
	return c
}

var refusal = answer(503, "Rebound-Refused", "bulkhead")

// writes runs under a policy that lists 408, 425, 429, 500, 503 and 529.
var writes = []scenario{
	{name: "POST carried out, then 408", call: post, script: statuses(408, 200), attempts: 1, status: 408},
	{name: "POST carried out, then 529", call: post, script: statuses(529, 200), attempts: 1, status: 529},
	{name: "POST carried out, then 500 with X-Should-Retry", call: post, script: []reply{answer(500, "X-Should-Retry", "true"), {}}, attempts: 1, status: 500},
	{name: "POST 425", call: post, script: statuses(425, 200), attempts: 2, status: 200},
	{name: "POST 429 every time", call: post, script: statuses(429), attempts: all, status: 429},
	{name: "POST refused", call: post, script: []reply{refusal, {}}, attempts: 2, status: 200},
	{name: "POST refused every time", call: post, script: []reply{refusal}, attempts: all, status: 503},
	{name: "POST with a blank refusal", call: post, script: []reply{answer(503, "Rebound-Refused", ""), {}}, attempts: 1, status: 503},
	{name: "POST refused by a status that is not listed", call: post, script: []reply{answer(502, "Rebound-Refused", "cb"), {}}, attempts: 1, status: 502},
	{name: "POST redirected to a guard's refusal", call: post, script: []reply{answer(303, "Location", "/done"), refusal}, unknown: true},
	{name: "POST redirected to its result", call: post, script: []reply{answer(303, "Location", "/done"), {}}, status: 200},
	{name: "POST aborted in a hang", call: aborted(post, "running"), script: []reply{stall}, attempts: 1, unknown: true},
	{name: "POST whose answer breaks", call: post, script: []reply{{Fault: reboundtest.Truncate}}, attempts: 1, unknown: true, only: "reboundhttp go fetch"},
	{name: "PUT reset every time", call: put, script: []reply{reset}, attempts: all},
	{name: "PUT 503, then 409", call: put, script: statuses(503, 409, 200), attempts: 2, status: 409},

	{name: "key: 409 at once", call: keyed, script: statuses(409, 201), attempts: 1, status: 409},
	{name: "key: 429, then 409", call: keyed, script: statuses(429, 409, 201), attempts: 2, status: 409},
	{name: "key: reset, 409, 201", call: keyed, script: []reply{reset, {Status: 409}, {Status: 201}}, attempts: 3, status: 201},
	{name: "key: 503, 409, 201", call: keyed, script: statuses(503, 409, 201), attempts: 3, status: 201},
	{name: "key: reset, then 409 to the end", call: keyed, script: []reply{reset, {Status: 409}}, attempts: all, unknown: true},
	{name: "key: 503, then 425 to the end", call: keyed, script: statuses(503, 425), attempts: all, unknown: true},
	{name: "key: 503, then 429 to the end", call: keyed, script: statuses(503, 429), attempts: all, unknown: true},
	{name: "key: reset, then refused to the end", call: keyed, script: []reply{reset, refusal}, attempts: all, unknown: true},
	{name: "key: reset, then 503 to the end", call: keyed, script: []reply{reset, {Status: 503}}, attempts: all, unknown: true},
	{name: "key: reset, then 402", call: keyed, script: []reply{reset, {Status: 402}}, attempts: 2, status: 402},
	{name: "key: reset every time", call: keyed, script: []reply{reset}, attempts: all, unknown: true},
	{name: "key: 503 every time", call: keyed, script: statuses(503), attempts: all, status: 503},
	{name: "key: 429 every time", call: keyed, script: statuses(429), attempts: all, status: 429},
}

func bodyOfKind(kind, only string) scenario {
	return scenario{name: kind, call: call{Method: "PUT", Body: "pay 10 €", BodyKind: kind}, script: statuses(503, 200), attempts: 2, status: 200, only: only, either: true}
}

// A suite is a policy and its scenarios.
type suite struct {
	line      string
	scenarios []scenario
}

var suites = []suite{
	// The presets, with their waits scaled down.
	{"RETRY(retries:3, waitDuration:10ms, backoff:2, maxWait:3s, status:502|503|504)", common},
	{"RETRY(retries:5, waitDuration:5ms, backoff:1.5, maxWait:3s, jitter:1.25ms, status:408|500|502|503|504)", common},
	{"RETRY(retries:2, waitDuration:50ms, backoff:2, maxWait:6s, status:502|503|504)", common},
	{"RETRY(retries:5, waitDuration:20ms, backoff:2, maxWait:12s, jitter:5ms, status:429|502|503|504)", common},
	{"RETRY(4, waitDuration:2ms, backoff:2, maxWait:6s, jitter:full, budget:10%)", common},
	{"RETRY(4, waitDuration:10ms, backoff:linear, jitter:equal)", common},
	{"RETRY(4, waitDuration:5ms, jitter:decorrelated)", common},
	{"RETRY(4, waitDuration:10ms, jitter:20%)", common},
	{"RETRY(6, waitDuration:10ms, backoff:3, maxWait:100ms, jitter:50%)", common[:3]},
	{"RETRY(4, waitDuration:10ms)", []scenario{
		{name: "503 three times", script: statuses(503, 503, 503, 200), attempts: 4, status: 200},
		{name: "POST 429", call: post, script: statuses(429, 200), attempts: 2, status: 200},
		{name: "POST redirected to a 429", call: post, script: []reply{{Status: 303, Header: http.Header{"Location": {"/done"}}}, {Status: 429}}, unknown: true},
		{name: "POST redirected to a refusal", call: post, script: []reply{{Status: 303, Header: http.Header{"Location": {"REFUSED"}}}}, attempts: 1, unknown: true},
		{name: "stalled 503", script: []reply{{Status: 503, Body: strings.Repeat("x", 1<<20), Fault: reboundtest.StallBody}, {}}, attempts: 2, status: 200},
		{name: "abort in a hang", call: call{Abort: "running"}, script: []reply{stall}, attempts: 1},
		{name: "malformed URL", call: call{URL: "http://"}},
		bodyOfKind("stream", ""), bodyOfKind("webStream", "fetch"), bodyOfKind("generator", "fetch"), bodyOfKind("request", "fetch"),
		bodyOfKind("form", "fetch axios node-fetch3"), bodyOfKind("formPackage", "axios node-fetch2"),
		{name: "used Request", call: call{Method: "PUT", Body: "x", BodyKind: "usedRequest"}, only: "fetch"},
	}},
	{"RETRY(3, waitDuration:10ms, status:5xx, methods:POST)", []scenario{
		{name: "listed POST", call: post, script: statuses(500, 200), attempts: 2, status: 200},
		{name: "listed POST reset every time", call: post, script: []reply{reset}, attempts: all, unknown: true},
		{name: "listed POST 500, then 429", call: post, script: statuses(500, 429), attempts: 2, unknown: true},
		{name: "POST 429 that is not listed", call: post, script: statuses(429, 200), attempts: 1, status: 429},
		{name: "PATCH", call: call{Method: "PATCH", Body: "x"}, script: statuses(500, 200), attempts: 1, status: 500},
	}},
	{"RETRY(3, waitDuration:10ms, status:408|425|429|500|503|529)", writes},
	{"RETRY(3, waitDuration:10ms, status:503)", []scenario{
		{name: "POST refused, with no 429 in the list", call: post, script: []reply{refusal, {}}, attempts: 2, status: 200},
		{name: "POST of a Request refused", call: call{Method: "POST", Body: "x", BodyKind: "request"}, script: []reply{refusal, {}}, attempts: 2, status: 200, only: "fetch"},
	}},
	{"RETRY(3, waitDuration:10m)", []scenario{
		{name: "abort in a wait", call: call{Abort: "waiting"}, script: statuses(503), attempts: 1},
		{name: "POST 429, then abort in the wait", call: aborted(post, "waiting"), script: statuses(429), attempts: 1},
		{name: "POST with a key 503, then abort in the wait", call: aborted(keyed, "waiting"), script: statuses(503), attempts: 1, unknown: true},
	}},
	{"TIMEOUT(2s) > RETRY(3, waitDuration:10ms)", []scenario{
		{name: "hang", script: []reply{stall, {}}, attempts: 2, status: 200},
		{name: "POST hang", call: post, script: []reply{stall, {}}, attempts: 1, unknown: true},
	}},
	{"DEADLINE(3s) > TIMEOUT(1m) > RETRY(9, waitDuration:10ms)", []scenario{
		{name: "hang", script: []reply{{Status: 503}, stall}, attempts: 2},
		{name: "POST hang", call: post, script: []reply{stall}, attempts: 1, unknown: true},
		{name: "no room to wait", script: waitFor("5"), attempts: 1, status: 503},
	}},
	{"RETRY(9, waitDuration:0, budget:50%, reserve:2)", []scenario{
		{name: "budget spent", script: statuses(503, 503, 503, 200, 200, 503), attempts: 3, status: 503},
		{name: "budget earned", again: true, attempts: 1, status: 200},
		{name: "budget earned", again: true, attempts: 1, status: 200},
		{name: "budget for one", again: true, attempts: 2, status: 503},
	}},
	{"RETRY(forever, waitDuration:1ms, maxWait:50ms, budget:10%, reserve:99)", []scenario{
		{name: "many", script: statuses(503, 503, 503, 503, 503, 503, 503, 200), attempts: 8, status: 200},
		{name: "clipped", script: waitFor("3600"), attempts: 2, status: 200, asked: 50 * time.Millisecond},
	}},
}
