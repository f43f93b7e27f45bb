package ratelimit

import (
	"math/rand/v2"
	"testing"
)

func TestTheTableAgreesWithAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	tab, want := table{slots: make([]slot, 8)}, map[uint64]int64{}
	for op := range int64(50_000) {
		hash := rng.Uint64N(300)*37 | 1
		if s := tab.find(hash); s.ns != want[hash] || tab.used != len(want) {
			t.Fatalf("op %d: %+v, want %d", op, s, want[hash])
		} else if s.hash == 0 {
			tab.insert(hash).ns, want[hash] = op+1, op+1
		}
		if i := rng.IntN(len(tab.slots)); tab.slots[i].hash != 0 {
			delete(want, tab.slots[i].hash)
			tab.remove(i)
		}
	}
}
