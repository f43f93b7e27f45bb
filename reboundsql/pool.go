package reboundsql

import (
	"hash/maphash"
	"reflect"
	"sync/atomic"
)

type poolStats struct {
	idle int
	full bool // it has, or has just had, every connection that it may
}

// A pool is full both when its database is busy and when that has gone silent. Only in the first case do transactions still
// begin, so they are counted. Pools share the counters by their addresses, so that nothing is kept for a pool that has
// gone. Two that happen to share one are slower to blame a silence on the database.
var (
	begun     [1024]atomic.Uint32
	begunSeed = maphash.MakeSeed()
)

// begunOn returns the count of the transactions that have begun on a pool.
func begunOn(pool any) *atomic.Uint32 {
	var address uintptr
	if v := reflect.ValueOf(pool); v.Kind() == reflect.Pointer {
		address = v.Pointer()
	}
	return &begun[maphash.Comparable(begunSeed, address)%uint64(len(begun))]
}
