package ratelimit

// A table maps hashes to states by linear probing. Beside a Go map it touches one
// cache line for a key, lets a state be changed in place, and does not grow when
// keys come and go.
type table struct {
	slots []slot // a power of two of them, at most four fifths in use
	used  int
}

// A slot with a hash of zero is empty.
type slot struct {
	hash uint64
	state
}

func (t *table) home(hash uint64) int { return int(hash>>1) & (len(t.slots) - 1) }

// find returns the slot that holds a hash, or the empty one that would.
func (t *table) find(hash uint64) *slot {
	i := t.home(hash)
	for t.slots[i].hash != hash && t.slots[i].hash != 0 {
		i = (i + 1) & (len(t.slots) - 1)
	}
	return &t.slots[i]
}

// insert adds a hash that is not there.
func (t *table) insert(hash uint64) *slot {
	if t.used++; t.used*5 > len(t.slots)*4 {
		old := t.slots
		t.slots = make([]slot, 2*len(old))
		for _, s := range old {
			if s.hash != 0 {
				*t.find(s.hash) = s
			}
		}
	}
	s := t.find(hash)
	s.hash = hash
	return s
}

// remove empties a slot, and moves back those that had probed past it.
func (t *table) remove(gap int) {
	mask := len(t.slots) - 1
	for i := (gap + 1) & mask; t.slots[i].hash != 0; i = (i + 1) & mask {
		if (i-t.home(t.slots[i].hash))&mask >= (i-gap)&mask {
			t.slots[gap], gap = t.slots[i], i
		}
	}
	t.slots[gap] = slot{}
	t.used--
}
