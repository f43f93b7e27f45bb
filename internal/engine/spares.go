package engine

import "sync"

// spares are values that calls have finished with. A large one costs less to clear than to allocate.
type spares[T any] struct{ pool sync.Pool }

// take returns a zero value.
func (s *spares[T]) take() *T {
	if spare, ok := s.pool.Get().(*T); ok {
		return spare
	}
	return new(T)
}

// give is for a value that no goroutine will touch again.
func (s *spares[T]) give(spare *T) {
	var zero T
	*spare = zero
	s.pool.Put(spare)
}
