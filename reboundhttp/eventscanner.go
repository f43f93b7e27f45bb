package reboundhttp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/status"
)

// An eventScanner follows a text/event-stream in pieces of any size. It keeps only the start of a long event.
type eventScanner struct {
	began      bool            // an event has ended
	beganBadly bool            // the first was an error
	keptAlive  bool            // a comment or a ping has come
	failure    *driver.Outcome // what the first error event meant

	line    []byte
	afterCR bool // the latest byte was a CR, so an LF ends no line
	name    string
	data    []byte
	hasID   bool
}

// keepAlives are the names of events that say only that the server is there.
var keepAlives = []string{"ping", "keepalive", "keep-alive", "heartbeat"}

func (s *eventScanner) write(p []byte) {
	for len(p) > 0 && s.failure == nil {
		if s.afterCR && p[0] == '\n' {
			p = p[1:]
		}
		end := bytes.IndexAny(p, "\r\n")
		s.afterCR = end >= 0 && p[end] == '\r'
		if end < 0 {
			s.line = appendSome(s.line, p)
			return
		}
		s.endLine(appendSome(s.line, p[:end]))
		p = p[end+1:]
	}
}

func appendSome(kept, more []byte) []byte {
	return append(kept, more[:min(len(more), peekLimit-len(kept))]...)
}

func (s *eventScanner) endLine(line []byte) {
	s.line = line[:0]
	if len(line) == 0 {
		s.endEvent()
		return
	}
	field, value, _ := bytes.Cut(bytes.TrimPrefix(line, []byte("\uFEFF")), []byte(":"))
	switch string(field) {
	case "":
		s.keptAlive = true
	case "event":
		s.name = string(bytes.TrimSpace(value))
	case "data":
		s.data = appendSome(appendSome(s.data, value), []byte("\n"))
	case "id":
		s.hasID = true
	}
}

func (s *eventScanner) endEvent() {
	name, data, hasID := s.name, bytes.TrimSpace(s.data), s.hasID
	s.name, s.data, s.hasID = "", s.data[:0], false
	if slices.Contains(keepAlives, name) {
		s.keptAlive = true
		return
	}
	s.failure = judgeEvent(name, data)
	s.beganBadly = s.failure != nil && !s.began
	s.began = s.began || s.failure != nil || len(data) > 0 || hasID // an id tells the client where to go on from
}

// eventData is what the error events of model APIs have in common. OpenAI's chat streams send {"error": {...}} in an
// event with no name, and its Responses API an event named error or response.failed. Anthropic sends one named error.
type eventData struct {
	errorDetail
	Error    json.RawMessage
	Response struct{ Error errorDetail }
	JSONRPC  string
}

type errorDetail struct {
	Type    string
	Code    any // a word, or a status
	Details struct {
		Code string `json:"error_code"`
	}
}

func namesFailure(name string) bool { return name == "error" || name == "response.failed" }

// judgeEvent says what an event meant, or returns nil if it is no error.
func judgeEvent(name string, data []byte) *driver.Outcome {
	unnamed := name == "" || name == "message"
	suspect := unnamed && (bytes.Contains(data, []byte(`"error"`)) || bytes.Contains(data, []byte(`"response.failed"`)))
	if !suspect && !namesFailure(name) {
		return nil
	}
	var event eventData
	_ = json.Unmarshal(data, &event) // it fills in what fits
	hasError := !slices.Contains([]string{"", "null", "false", "0", `""`, "{}"}, string(event.Error))
	if unnamed && (event.JSONRPC != "" || !hasError && !namesFailure(event.Type)) { // a JSON-RPC error is an answer
		return nil
	}
	detail := event.Response.Error
	_ = json.Unmarshal(event.Error, &detail)
	return errorEvent(detail.Details.Code, fmt.Sprint(cmp.Or(detail.Code, event.Code)), detail.Type)
}

// errorEvent judges an error by the first of its codes that is known. Its text quotes nothing else, since the rest could be a secret.
func errorEvent(codes ...string) *driver.Outcome {
	const text = "the stream sent an error event"
	for _, code := range codes {
		trouble, known := troubleOf(code)
		if !known {
			continue
		}
		failure := &driver.Outcome{Err: errors.New(text + ": " + code), Trouble: trouble}
		if trouble != driver.Nobody && !quotaSpent([]byte(code)) {
			failure.Helps = driver.Always
		}
		return failure
	}
	return &driver.Outcome{Err: errors.New(text), Helps: driver.Always, Trouble: driver.Failing}
}

func troubleOf(code string) (_ driver.Trouble, known bool) {
	switch code {
	case "api_error", "overloaded_error", "timeout_error", "server_error":
		return driver.Failing, true
	case "429", "rate_limit_error", "rate_limit_exceeded", "insufficient_quota", "enforced_spend_limit_reached":
		return driver.Throttling, true
	case "invalid_request_error", "authentication_error", "permission_error", "not_found_error", "billing_error",
		"invalid_prompt", "context_length_exceeded":
		return driver.Nobody, true
	}
	number, err := strconv.Atoi(code)
	if status.Failure(number) {
		return driver.Failing, err == nil && number < 600
	}
	return driver.Nobody, number >= 400
}
