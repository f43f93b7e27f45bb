// Package reboundslog writes a policy's events to a log/slog logger.
//
//	p := rebound.MustParse(line, rebound.WithName("orders"), reboundslog.Option(nil))
//
// Retries and breakers that open are warnings, and giving up is an error. Events
// that come with every call, such as attempts and refusals, are at debug level.
// A key is logged as its hash. What a shadowed step would have done has shadow=true, and
// is no warning. What a FAULT brought about has injected=true.
package reboundslog

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"strconv"
	"strings"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

// Option makes a policy log its events. A nil logger means slog.Default.
func Option(logger *slog.Logger) rebound.Option { return rebound.WithObserver(Observer(logger)) }

// Observer returns the hook that Option installs, for wrapping or filtering.
func Observer(logger *slog.Logger) func(context.Context, rebound.Event) {
	return func(ctx context.Context, e rebound.Event) {
		l := logger
		if l == nil {
			l = slog.Default()
		}
		if level, message := headline(&e); l.Enabled(ctx, level) {
			l.LogAttrs(ctx, level, message, attrs(&e)...)
		}
	}
}

func headline(e *rebound.Event) (slog.Level, string) {
	switch e.Kind {
	case rebound.EventRetry:
		if errors.Is(e.Err, rebound.ErrNotReady) {
			return slog.LevelDebug, "polling"
		}
		return slog.LevelWarn, "retrying"
	case rebound.EventGiveUp:
		if e.Reason == rebound.ReasonCancelled {
			return slog.LevelInfo, "giving up"
		}
		return slog.LevelError, "giving up"
	case rebound.EventBreakerChange:
		if e.Shadow {
			return slog.LevelInfo, "shadow breaker changed"
		}
		if e.To == breaker.Open || e.To == breaker.ForcedOpen {
			return slog.LevelWarn, "breaker changed"
		}
		return slog.LevelInfo, "breaker changed"
	case rebound.EventUpdate:
		return slog.LevelInfo, "policy updated"
	case rebound.EventKeyOverflow:
		return slog.LevelWarn, "too many keys: new ones share their state and skip the breaker"
	case rebound.EventStoreDown:
		return slog.LevelWarn, "the store is out of reach: deciding locally"
	case rebound.EventStoreUp:
		return slog.LevelInfo, "the store is back"
	default:
		return slog.LevelDebug, e.Kind.String()
	}
}

func attrs(e *rebound.Event) []slog.Attr {
	list := make([]slog.Attr, 0, 8)
	add := func(set bool, attr slog.Attr) {
		if set {
			list = append(list, attr)
		}
	}
	text := func(name, value string) { add(value != "", slog.String(name, value)) }

	text("policy", e.Policy)
	text("key", e.Key.String())
	text("method", e.Method)
	text("host", e.Host)
	text("path", e.Path)
	add(e.Attempt != 0, slog.Int("attempt", e.Attempt))
	add(e.Status != 0, slog.Int("status", e.Status))
	text("reason", e.Reason.String())
	// A status says it all, except when the error explains why there is no retry.
	if e.Err != nil && (e.Status == 0 || e.Kind == rebound.EventGiveUp) {
		text("error", withoutURL(e.Err))
	}
	add(e.Kind == rebound.EventRetry, slog.Duration("wait", e.Delay))
	add((e.Kind == rebound.EventWait || e.Kind == rebound.EventFault) && e.Delay > 0, slog.Duration("delay", e.Delay))
	add(e.Duration != 0, slog.Duration("duration", e.Duration))
	if e.Kind == rebound.EventBreakerChange {
		text("from", e.From.String())
		text("to", e.To.String())
	}
	add(e.Shadow, slog.Bool("shadow", true))
	add(e.Injected, slog.Bool("injected", true))
	text("line", e.Line)
	return list
}

// withoutURL returns an error's text, with the URL that an http.Client put in it
// cut down to its host. The rest can hold tokens.
func withoutURL(err error) string {
	text := err.Error()
	for failed, ok := errors.AsType[*url.Error](err); ok; failed, ok = errors.AsType[*url.Error](failed.Err) {
		short := "…"
		if u, err := url.Parse(failed.URL); err == nil {
			short = u.Scheme + "://" + u.Host
		}
		text = strings.ReplaceAll(text, strconv.Quote(failed.URL), strconv.Quote(short))
	}
	return text
}
