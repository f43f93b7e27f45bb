package reboundhttp

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// A StatusError stands for a response in events and in a policy's filters. A
// caller meets it only inside a rebound.ExhaustedError, when the context ended
// before the status could be retried.
type StatusError struct{ StatusCode int }

func (e *StatusError) Error() string {
	return strings.TrimSpace("HTTP " + strconv.Itoa(e.StatusCode) + " " + http.StatusText(e.StatusCode))
}

// ErrOutcomeUnknown matches the error of a write that may have been carried out:
// it left, and no answer came. A rebound policy around the call does not retry
// such an error either.
var ErrOutcomeUnknown = errors.New("the outcome is unknown")

type unknownOutcome struct {
	err    error
	method string
	advise bool // say how the request could have been resent
}

func (e *unknownOutcome) Error() string {
	text := e.err.Error() + "; the outcome is unknown: the " + e.method + " may have been carried out"
	if e.advise {
		text += " (to allow a resend, give it an Idempotency-Key or list " + e.method + " in RETRY's methods)"
	}
	return text
}

func (e *unknownOutcome) Is(target error) bool { return target == ErrOutcomeUnknown }
func (e *unknownOutcome) Unwrap() error        { return e.err }
func (e *unknownOutcome) Timeout() bool        { return isTimeout(e.err) }
func (e *unknownOutcome) Unrepeatable()        {}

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
	for _, secret := range secrets {
		if len(secret) > 2 {
			text = strings.ReplaceAll(text, secret, "…")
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
