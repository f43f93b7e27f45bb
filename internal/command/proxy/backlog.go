package proxy

import (
	"sync/atomic"
	"time"
)

// lastWords is how long output may take when the proxy ends.
const lastWords = 2 * time.Second

// A backlog has a goroutine write its items, so that a full pipe or a slow disk is no outage. What does not fit is dropped.
type backlog[T any] struct {
	items      chan T
	stop, done chan struct{}
	dropped    atomic.Uint64
}

// newBacklog tells write whether more items are waiting.
func newBacklog[T any](size int, write func(item T, more bool)) *backlog[T] {
	b := &backlog[T]{items: make(chan T, size), stop: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer close(b.done)
		for {
			select {
			case item := <-b.items:
				write(item, len(b.items) > 0)
			case <-b.stop:
				if len(b.items) == 0 {
					return
				}
			}
		}
	}()
	return b
}

func (b *backlog[T]) add(item T) (fits bool) {
	select {
	case b.items <- item:
		return true
	default:
		b.dropped.Add(1)
		return false
	}
}

// close waits for what has been added to be written, and reports whether it was.
func (b *backlog[T]) close() bool {
	close(b.stop)
	select {
	case <-b.done:
		return true
	case <-time.After(lastWords):
		return false
	}
}
