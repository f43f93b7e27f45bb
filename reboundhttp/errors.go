package reboundhttp

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/fault"
)

// A StatusError stands for a response in events and in a policy's filters. A
// caller meets it only inside another error: when the context ended before the
// status could be retried, or when the status would hide a write's unknown outcome.
type StatusError struct{ StatusCode int }

func (e *StatusError) Error() string {
	return strings.TrimSpace("HTTP " + strconv.Itoa(e.StatusCode) + " " + http.StatusText(e.StatusCode))
}

// OutcomeUnknown reports whether err is that of a write that may have been carried
// out: it left, and no clear answer came. A rebound policy around the call does not
// retry such an error either.
//
// It is errors.Is with [rebound.ErrOutcomeUnknown], but also sees through the error
// that http.Client substitutes when its Timeout strikes, which keeps only the text.
func OutcomeUnknown(err error) bool {
	return err != nil && (errors.Is(err, rebound.ErrOutcomeUnknown) || fault.SaysUnknown(err))
}

// A writeError says which write is in doubt.
type writeError struct {
	err    error
	method string
	advise bool // say how the request could have been resent
}

func (e *writeError) Error() string {
	text := e.err.Error() + fault.UnknownText + "the " + e.method + " may have been carried out"
	if e.advise {
		text += " (to allow a resend, give it an Idempotency-Key or list " + e.method + " in RETRY's methods)"
	}
	return text
}

func (e *writeError) Unwrap() error { return e.err }

// minSecret is the shortest header value that is taken out of an error's text.
// Shorter ones, such as "1" or "gzip", would match by chance.
const minSecret = 8

// redact takes the request's path, query, userinfo and header values out of an
// error's text. They get there when a base transport quotes the URL, or a server
// that does not speak HTTP echoes the request.
func redact(err error, req *http.Request) error {
	u := req.URL
	password, _ := u.User.Password()
	secrets := []string{u.RequestURI(), u.EscapedPath(), u.Path, u.RawQuery, u.User.String(), password}
	if u.User != nil {
		secrets = append(secrets, url.User(u.User.Username()).String()+":")
	}
	for _, values := range req.Header {
		for _, value := range values {
			if len(value) >= minSecret {
				secrets = append(secrets, value)
			}
		}
	}
	original := err.Error()
	text := original
	// net/http quotes what it could not parse, which may be a response's header.
	if at := strings.Index(text, "malformed "); at >= 0 {
		if quote := strings.IndexAny(text[at:], `:"`); quote >= 0 {
			text = strings.TrimSpace(text[:at+quote])
		}
	}
	for _, secret := range secrets {
		if len(secret) > 2 {
			quoted := strconv.Quote(secret)
			text = strings.NewReplacer(secret, "…", quoted[1:len(quoted)-1], "…").Replace(text)
		}
	}
	if text == original {
		return err
	}
	return &redactedError{text, err}
}

type redactedError struct {
	text string
	err  error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.err }
func (e *redactedError) Timeout() bool { return isTimeout(e.err) }
