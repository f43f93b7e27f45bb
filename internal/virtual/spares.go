package virtual

// Spares are values that are kept to be used again, by one thread.
type Spares[T any] []*T

// Take returns the value that was last put, as it was left, or else a new one.
func (s *Spares[T]) Take() *T {
	last := len(*s) - 1
	if last < 0 {
		return new(T)
	}
	value := (*s)[last]
	*s = (*s)[:last]
	return value
}

// Put keeps a value that nothing uses any more.
func (s *Spares[T]) Put(value *T) { *s = append(*s, value) }
