//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// roles are what this program does as its own child.
var roles = map[string]func(args []string) error{
	"bare":    func(args []string) error { return serveBare(args[0], args[1]) },
	"replica": func(args []string) error { return serveReplica(args[0], args[1], args[2]) },
}

// serveBare is ReverseProxy with a pool of buffers, and nothing else.
func serveBare(listen, upstream string) error {
	target := &url.URL{Scheme: "http", Host: upstream}
	return http.ListenAndServe(listen, &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.SetXForwarded()
		},
		Transport:  &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true},
		BufferPool: &buffers{sync.Pool{New: func() any { return new(buffer) }}},
	})
}

type (
	buffer  [32 << 10]byte
	buffers struct{ pool sync.Pool }
)

func (b *buffers) Get() []byte  { return b.pool.Get().(*buffer)[:] }
func (b *buffers) Put(p []byte) { b.pool.Put((*buffer)(p)) }

// The ways in which a replica behaves.
const (
	healthy     = "healthy"
	dropping    = "dropping"    // it closes the connection after doing the work, for every fifth request
	unavailable = "unavailable" // it answers 503, and does no work
)

// serveReplica notes each POST's body in the ledger, and answers 20 ms later.
func serveReplica(listen, ledgerPath, behaviour string) error {
	ledger := must(os.OpenFile(ledgerPath, os.O_WRONLY|os.O_APPEND, 0))
	var served atomic.Int64
	return http.ListenAndServe(listen, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, err := io.ReadAll(req.Body)
		if err != nil || behaviour == unavailable {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		if req.Method == http.MethodPost {
			fmt.Fprintf(ledger, "%s\n", body)
		}
		time.Sleep(20 * time.Millisecond)
		if behaviour == dropping && served.Add(1)%5 == 0 {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, "ok")
	}))
}
