package store

import (
	"math/rand/v2"
	"slices"
	"testing"
)

type keysOnly []Key

func (s keysOnly) Len() int              { return len(s) }
func (s keysOnly) Key(i int) Key         { return s[i] }
func (s keysOnly) Location(int) Location { return Location{} }

func TestSharingOuterFramesChangesNoNodeOrStack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sharing, plain := New(), New()
	var threads [2 * lastStackSlots]keysOnly // innermost first
	for range 5000 {
		tid := random.Int32N(1 + random.Int32N(int32(len(threads))))
		keys := threads[tid]
		keys = keys[min(len(keys), random.IntN(1+random.IntN(pickOf(random, 4, 4, 4, 2*maxLastFrames)))):]
		inner := make(keysOnly, random.IntN(3))
		if len(keys) < maxLastFrames && random.IntN(100) == 0 {
			inner = make(keysOnly, random.IntN(2*maxLastFrames))
		}
		for i := range inner {
			inner[i] = Key(random.IntN(3))
		}
		keys = slices.Concat(inner, keys)
		if threads[tid] = keys; len(keys) == 0 {
			continue
		}
		truncated := random.IntN(20) == 0
		plain.last = lastStacks{}
		got, want := sharing.stack(keys, truncated, tid), plain.stack(keys, truncated, tid)
		stored := storedStack{tables: &sharing.tables}
		stored.load(got)
		same := stored.Len() == len(keys)
		for i := 0; same && i < len(keys); i++ {
			same = stored.Key(i) == keys[i]
		}
		if !same || got != want || *sharing.tables.Stacks.At(got) != *plain.tables.Stacks.At(want) {
			t.Fatalf("%v is stack %d, and %d without sharing; its keys are the same: %v", keys, got, want, same)
		}
	}
	if got, want := sharing.tables.Nodes.Len(), plain.tables.Nodes.Len(); got != want {
		t.Errorf("%d nodes, and %d without sharing", got, want)
	}
}

func pickOf(random *rand.Rand, choices ...int) int { return choices[random.IntN(len(choices))] }
