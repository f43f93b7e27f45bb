package virtual

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAHeapGivesNodesByKeyAndThenInTheOrderThatTheyCame(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var heap Heap[int, int]
	var model []*Node[int]
	for range 20_000 {
		switch draw := rng.IntN(9); {
		case draw < 5 && len(model) < 200 || len(model) == 0:
			node := &Node[int]{Value: rng.IntN(30)}
			heap.Push(node.Value, node)
			model = append(model, node)
		case draw%2 == 0:
			at := rng.IntN(len(model))
			heap.Remove(model[at])
			heap.Remove(model[at])
			model = slices.Delete(model, at, at+1)
		default:
			want := slices.MinFunc(model, func(a, b *Node[int]) int { return cmp.Compare(a.Value, b.Value) })
			if heap.Len() != len(model) || heap.Least() != want.Value || heap.Pop() != want {
				t.Fatalf("the heap of %d did not give the first node with the key %d", len(model), want.Value)
			}
			model = slices.DeleteFunc(model, func(n *Node[int]) bool { return n == want })
		}
	}
}
