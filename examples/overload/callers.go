package main

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"
)

// patience is how long a caller waits for its answer.
const patience = time.Second

// A run is what the callers of one server saw.
type run struct {
	cpu time.Duration // the server's

	mu               sync.Mutex
	offered, refused int
	latencies        []time.Duration // of the requests that were served in time
}

// A load makes calls until its context ends, and waits for them.
type load func(ctx context.Context, call func())

// keepBusy has a few callers that each wait for an answer, so the server is neither idle nor overloaded.
func keepBusy(ctx context.Context, call func()) {
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for ctx.Err() == nil {
				call()
			}
		})
	}
	callers.Wait()
}

// atRate has callers arrive at random, however the earlier ones fare.
func atRate(perSecond float64) load {
	return func(ctx context.Context, call func()) {
		var callers sync.WaitGroup
		for next := time.Now(); ctx.Err() == nil; time.Sleep(time.Until(next)) {
			callers.Go(call)
			next = next.Add(time.Duration(rand.ExpFloat64() / perSecond * float64(time.Second)))
		}
		callers.Wait()
	}
}

// measure puts a new server under a load.
func measure(ctx context.Context, s settings, length time.Duration, offer load) (*run, error) {
	url, stop, err := startServer(ctx, s)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 10_000}}
	defer client.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	r := &run{}
	offer(ctx, func() {
		began := time.Now()
		status := get(ctx, client, url)
		r.note(status, time.Since(began))
	})
	r.cpu = stop()
	return r, nil
}

// get returns the status of an answer, or zero if none came in time.
func get(ctx context.Context, client *http.Client, url string) int {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0
	}
	response, err := client.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return 0
	}
	return response.StatusCode
}

func (r *run) note(status int, latency time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.offered++
	switch status {
	case http.StatusOK:
		r.latencies = append(r.latencies, latency)
	case http.StatusServiceUnavailable:
		r.refused++
	}
}

func (r *run) median() time.Duration {
	if len(r.latencies) == 0 {
		return 0
	}
	slices.Sort(r.latencies)
	return r.latencies[len(r.latencies)/2]
}
