package reboundhttp

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/status"
)

// A write is what is known of the effect of a request that is not simply safe to repeat. It
// lasts across attempts and redirects. A nil one has had no effect that matters.
//
// A key makes a resend safe only within the write: whoever makes the call again may bring
// another. So a keyed write is in doubt by the same rules as one without a key.
type write struct {
	method   string
	addedKey string // made here, or empty

	sent      atomic.Int32 // the sendings that are not known to have had no effect
	forwarded atomic.Int32 // those of them that were answered with 307 or 308
	lost      atomic.Bool  // one of them had no answer at all
	family    atomic.Int32 // of the endpoint that the latest went to
}

// writeKey finds the sendTrace, and so the write, in the context of a request that was sent, and so from its redirect.
type writeKey struct{}

// redirectedWrite returns the latest request that was no mere read, and whose redirect led to this one.
func redirectedWrite(req *http.Request) *http.Request {
	for req.Response != nil && req.Response.Request != nil {
		req = req.Response.Request
		if !status.ReadOnly(methodOf(req)) {
			return req
		}
	}
	return nil
}

// writeBefore returns the write whose redirect led to a request, or nil.
func writeBefore(req *http.Request) *write {
	if earlier := redirectedWrite(req); earlier != nil {
		if trace, ok := earlier.Context().Value(writeKey{}).(*sendTrace); ok {
			return trace.write
		}
	}
	return nil
}

// mayHaveActed reports whether any sending may have had an effect.
func (w *write) mayHaveActed() bool { return w != nil && w.sent.Load() > 0 }

// inDoubt is like mayHaveActed, but takes a server's word that the request belongs elsewhere.
func (w *write) inDoubt() bool { return w != nil && w.sent.Load() > w.forwarded.Load() }

// misleads reports whether the final response to a request, which is the write or a redirect from it,
// would hide what an earlier sending may have done.
func (w *write) misleads(resp *http.Response, method string, keyed bool) bool {
	if resp.StatusCode < 400 || !w.inDoubt() {
		return false
	}
	signal := signalOf(resp)
	// These come from in front of whatever keeps the write's result. A denial also invites a resend with new credentials.
	denied := denies(resp)
	unheard := (denied || status.Failure(signal.Code)) && (w.lost.Load() || status.ReadOnly(method))
	return signal.NotActed || keyed && stillRunning(signal) || unheard || denied && w.earlierInDoubt()
}

func denies(resp *http.Response) bool {
	return resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden
}

// earlierInDoubt is inDoubt for the sendings before the latest.
func (w *write) earlierInDoubt() bool { return w.sent.Load()-1 > w.forwarded.Load() }

// redirectError returns why http.Client could not follow a redirect, which it would report without the mark.
func redirectError(resp *http.Response) error {
	if resp.StatusCode < 300 || resp.StatusCode > 399 {
		return nil
	}
	if _, err := url.Parse(resp.Header.Get("Location")); err != nil {
		return errors.New("reboundhttp: the redirect's Location is not a URL")
	}
	return nil
}

// checkRedirect is http.Client's own rule, with the mark for a write.
func checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) < 10 {
		return nil
	}
	err := errors.New("stopped after 10 redirects")
	if w := writeBefore(req); w.mayHaveActed() {
		return w.unknown(err)
	}
	return err
}

// forwards reports whether a response asks for the same request to be sent elsewhere.
func forwards(resp *http.Response) bool {
	return resp.StatusCode == http.StatusTemporaryRedirect || resp.StatusCode == http.StatusPermanentRedirect
}

// stillRunning reports whether the answer to a keyed write may mean that its key is in use.
func stillRunning(signal status.Signal) bool {
	return signal.Code == http.StatusConflict && !signal.Stop
}

// unknown marks an error of the write's.
func (w *write) unknown(err error) error {
	if OutcomeUnknown(err) {
		return rebound.Unknown(err)
	}
	return rebound.Unknown(&writeError{err: err, method: w.method})
}

// A writeBody is the body of a write's response. If it breaks, the caller has no answer.
type writeBody struct {
	io.ReadCloser
	write *write
}

func (b *writeBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.write.unknown(err)
	}
	return n, err
}

// listedEverywhere reports whether the policy has RETRY steps, and all of them
// list the method.
func listedEverywhere(rules *driver.Rules, method string) bool {
	lacks := func(step *driver.Retry) bool { return !slices.Contains(step.Methods, method) }
	return len(rules.Retries) > 0 && !slices.ContainsFunc(rules.Retries, lacks)
}
