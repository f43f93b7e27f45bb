// Package server serves the studio's page, and answers it from the engine.
package server

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/command/studio"
	"github.com/rebound-go/rebound/internal/command/studio/web"
	"github.com/rebound-go/rebound/reboundhttp"
)

// Handler returns the studio.
func Handler() http.Handler {
	guard, _ := reboundhttp.Middleware(rebound.MustParse("BULKHEAD(4, queue:16, maxWait:30s)"))
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(web.Files))
	mux.Handle("POST /engine", guard(http.HandlerFunc(engine)))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("X-Frame-Options", "DENY")
		w.Header().Set("Cache-Control", "no-cache")
		switch origin := r.Header.Get("Origin"); {
		case !isAddress(r.Host):
			http.Error(w, "open the studio by its address or as localhost", http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host:
			http.Error(w, "only the studio's own page may call it", http.StatusForbidden)
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

// isAddress refuses host names, since another site can point its own at this
// machine and so pass for the studio's origin.
func isAddress(hostPort string) bool {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		host = strings.Trim(hostPort, "[]")
	}
	_, err = netip.ParseAddr(host)
	return err == nil || host == "localhost"
}

func engine(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(10 * time.Second))
	request, err := io.ReadAll(io.LimitReader(r.Body, studio.MaxRequest+1))
	if err != nil {
		http.Error(w, "the request did not arrive whole", http.StatusBadRequest)
		return
	}
	// The deadline is for the request alone: left in place, it would end the context of a long run.
	_ = control.SetReadDeadline(time.Time{})
	// Each line is JSON. The last is the answer, and any before it are the share of a run that is done.
	w.Header().Set("Content-Type", "application/x-ndjson")
	if len(request) > studio.MaxRequest {
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	}
	_, _ = w.Write(studio.Handle(r.Context(), request, func(done float64) {
		_, _ = fmt.Fprintf(w, "%.2f\n", done)
		_ = control.Flush()
	}))
}
