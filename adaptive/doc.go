// Package adaptive finds limits that nobody knows in advance. [Concurrency] finds how many calls a service can
// have in flight, and [Rate] how many it allows in a second. They are the algorithms behind BULKHEAD(auto) and
// LIMIT(auto).
//
// Both take the time as an argument, never block, start no goroutine, and are safe for concurrent use.
package adaptive
