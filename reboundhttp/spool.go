package reboundhttp

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
)

const chunkSize = 32 << 10

// A spool keeps the start of a request body while it is sent, so that it can be
// sent again. Each attempt reads what is kept and then goes on from the source,
// so a resent body is whole even if the first attempt stopped half way.
//
// The source is read on a goroutine, because net/http does not return from a
// cancelled request while it is blocked in the body's Read.
type spool struct {
	source  io.ReadCloser
	trailer http.Header // the caller's, which is not to be read before the source has ended
	limit   int64
	chunk   []byte

	mu       sync.Mutex
	changed  chan struct{} // closed, and replaced, when a waiting reader should look again
	kept     []byte
	dropped  int64 // bytes that were read before those kept
	err      error // the source's, io.EOF included
	fetching bool
	pinned   bool // a retry is being decided, so nothing may be dropped
	reader   *spoolReader
	finished bool
	closed   bool
}

func newSpool(source io.ReadCloser, length, limit int64) *spool {
	size := int64(chunkSize)
	if length > limit {
		limit = 0
	} else if length > 0 {
		size = min(size, length)
	}
	return &spool{source: source, limit: limit, chunk: make([]byte, size), changed: make(chan struct{})}
}

// update makes a change under the lock, wakes the reader, and closes the source
// if that was its last use.
func (s *spool) update(change func()) {
	s.mu.Lock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
	last := s.finished && s.reader == nil && !s.closed
	s.closed = s.closed || last
	s.mu.Unlock()
	if last {
		_ = s.source.Close()
	}
}

// open returns the body for a new attempt, whose end fills in the trailer unless that is nil. Any earlier reader stops working.
func (s *spool) open(ctx context.Context, trailer http.Header) *spoolReader {
	r := &spoolReader{spool: s, ctx: ctx, toFill: trailer}
	s.update(func() { s.reader, s.pinned = r, false })
	return r
}

// pin reports whether the body can be sent again. If so, that stays true until
// the next attempt, although the last one may still be reading.
func (s *spool) pin() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pinned = s.dropped == 0 && int64(len(s.kept)) <= s.limit && (s.err == nil || errors.Is(s.err, io.EOF))
	return s.pinned
}

// broken reports whether reading the source failed.
func (s *spool) broken() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err != nil && !errors.Is(s.err, io.EOF)
}

func (s *spool) detach() { s.update(func() { s.reader = nil }) }

// finish says that there will be no more attempts.
func (s *spool) finish() { s.update(func() { s.finished, s.pinned = true, false }) }

func (s *spool) fetch() {
	n, err := s.source.Read(s.chunk)
	s.update(func() { s.kept, s.err, s.fetching = append(s.kept, s.chunk[:n]...), err, false })
}

// A spoolReader is one attempt's view of the body.
type spoolReader struct {
	*spool
	ctx    context.Context
	offset int64
	toFill http.Header
	// starved is set while it waits for the source, and stays set if the attempt ends meanwhile.
	starved atomic.Bool
}

func (r *spoolReader) Read(p []byte) (int, error) {
	for {
		n, changed, err := r.tryRead(p)
		if changed == nil {
			return n, err
		}
		r.starved.Store(true)
		select {
		case <-changed:
			r.starved.Store(r.ctx.Err() != nil)
		case <-r.ctx.Done():
			return 0, context.Cause(r.ctx)
		}
	}
}

// tryRead reads what is at hand, or returns a channel to wait on.
func (r *spoolReader) tryRead(p []byte) (n int, changed <-chan struct{}, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	end := r.dropped + int64(len(r.kept))
	switch {
	case r.reader != r:
		return 0, nil, http.ErrBodyReadAfterClose
	case r.offset < end:
		n = copy(p, r.kept[r.offset-r.dropped:])
		r.offset += int64(n)
		return n, nil, nil
	case r.err != nil:
		if r.toFill != nil && errors.Is(r.err, io.EOF) {
			maps.Copy(r.toFill, r.trailer)
			r.toFill = nil
		}
		return 0, nil, r.err
	case r.fetching, r.pinned && end > r.limit:
		return 0, r.changed, nil
	case end > r.limit:
		r.dropped, r.kept = end, r.kept[:0]
	}
	r.fetching = true
	go r.fetch()
	return 0, r.changed, nil
}

func (r *spoolReader) Close() error {
	r.update(func() {
		if r.reader == r {
			r.reader = nil
		}
	})
	return nil
}
