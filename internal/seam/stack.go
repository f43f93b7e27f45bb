package seam

// GrowStack gives a new goroutine the 8 KiB of stack that a call through the engine needs. Growing it
// is cheap while it has few frames, and would otherwise take longer than the rest of the call.
func GrowStack() { reserve(false) }

// reserve has a large frame, which it would have to clear only if it used it.
//
//go:noinline
func reserve(use bool) {
	if use {
		var frame [5 << 10]byte
		keep(frame[:])
	}
}

//go:noinline
func keep([]byte) {}
