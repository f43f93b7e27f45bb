package reboundhttp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/rebound-go/rebound/driver"
)

// injectedHeader marks a response that a FAULT made.
const injectedHeader = "Rebound-Injected"

var errUnreached = errors.New("the request was not sent")

func (s *sender) Fake(request any, code int, rules *driver.Rules) (any, *driver.Outcome) {
	if code == 0 {
		return nil, &driver.Outcome{Err: errUnreached, Helps: driver.Always, Trouble: driver.Failing}
	}
	a := attempt{exchange: &bare, sender: s, rules: rules} // which is no write, since nothing leaves
	req, e := unpack(request)
	a.req = e.addressed(req)
	text := http.StatusText(code) + "\n"
	resp := &http.Response{
		Status: fmt.Sprint(code, " ", http.StatusText(code)), StatusCode: code, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{"Content-Type": {"text/plain; charset=utf-8"}, injectedHeader: {"true"}},
		Body:   io.NopCloser(strings.NewReader(text)), ContentLength: int64(len(text)), Request: a.req,
	}
	failure := a.answered(resp, Undecided)
	if e.write.inDoubt() { // an answer would hide what an earlier attempt may have done
		return nil, failure
	}
	return resp, failure
}

// Fake answers in the handler's place.
func (*guard) Fake(request any, code int, _ *driver.Rules) (any, *driver.Outcome) {
	v := request.(*visit)
	v.status = cmp.Or(code, http.StatusServiceUnavailable)
	v.ResponseWriter.Header().Set(injectedHeader, "true")
	http.Error(v.ResponseWriter, http.StatusText(v.status), v.status)
	failure := &driver.Outcome{Err: &StatusError{v.status}, Trouble: driver.Nobody}
	if v.status >= 500 {
		failure.Trouble = driver.Failing
	}
	return nil, failure
}
