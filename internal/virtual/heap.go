package virtual

import "cmp"

// A Heap keeps nodes with the least key on top, and can remove any of them. Ties go to the one
// pushed first. It is the simulator's innermost loop, so the keys lie side by side, and no
// comparison is a call as it would be in container/heap.
type Heap[K cmp.Ordered, V any] struct {
	slots  []slot[K, V]
	pushed uint64
}

// A Node is a value that can be in one Heap.
type Node[V any] struct {
	Value V
	place int // its index plus one, or 0 if it is in none
}

type slot[K cmp.Ordered, V any] struct {
	key   K
	order uint64
	node  *Node[V]
}

func (s *slot[K, V]) before(other *slot[K, V]) bool {
	return s.key < other.key || s.key == other.key && s.order < other.order
}

// Len returns the number of nodes.
func (h *Heap[K, V]) Len() int { return len(h.slots) }

// Least returns the top node's key. The heap must not be empty.
func (h *Heap[K, V]) Least() K { return h.slots[0].key }

// Push adds a node that is in no heap.
func (h *Heap[K, V]) Push(key K, node *Node[V]) {
	h.pushed++
	h.slots = append(h.slots, slot[K, V]{})
	h.rise(len(h.slots)-1, slot[K, V]{key, h.pushed, node})
}

// Pop takes out the top node.
func (h *Heap[K, V]) Pop() *Node[V] {
	top := h.slots[0].node
	h.Remove(top)
	return top
}

// Remove takes out a node, if it is there.
func (h *Heap[K, V]) Remove(node *Node[V]) {
	if node.place == 0 {
		return
	}
	gap, last := node.place-1, len(h.slots)-1
	moved := h.slots[last]
	node.place, h.slots[last].node, h.slots = 0, nil, h.slots[:last]
	if gap == last {
		return
	}
	// The last slot nearly always belongs near the bottom, so the gap sinks all the way first.
	for child := 2*gap + 1; child < last; child = 2*gap + 1 {
		if child+1 < last && h.slots[child+1].before(&h.slots[child]) {
			child++
		}
		h.put(gap, h.slots[child])
		gap = child
	}
	h.rise(gap, moved)
}

// rise puts a slot in a gap, or as far above it as it belongs.
func (h *Heap[K, V]) rise(gap int, s slot[K, V]) {
	for gap > 0 && s.before(&h.slots[(gap-1)/2]) {
		h.put(gap, h.slots[(gap-1)/2])
		gap = (gap - 1) / 2
	}
	h.put(gap, s)
}

func (h *Heap[K, V]) put(at int, s slot[K, V]) {
	h.slots[at] = s
	s.node.place = at + 1
}

func (h *Heap[K, V]) keyOf(node *Node[V]) K { return h.slots[node.place-1].key }
