package space

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/procmaps"
)

const pages = 64

// page is what the model knows of one address. mmap numbers the calls from 1, and is a mapping's Since.
type page struct {
	mmap   jit.Time
	offset uint64
}

// state is a space and its model, a page table.
type state struct {
	Space
	table  [pages]page
	parent *state
}

func (s state) with(start, end, offset uint64, mmap jit.Time) state {
	for at := start; at < end; at++ {
		s.table[at] = page{mmap, offset + at - start}
	}
	s.Space = s.With(Mapping{Start: start, End: end, Offset: offset, Since: mmap})
	return s
}

// mappings returns the model's that overlap a range, and came after some mmap.
func (s *state) mappings(start, end uint64, after jit.Time) (found []jit.Mapping) {
	for from, to := uint64(0), uint64(0); from < pages; from = to {
		for to < pages && s.table[to].mmap == s.table[from].mmap {
			to++
		}
		if s.table[from].mmap > after && from < end && start < to {
			found = append(found, jit.Mapping{Start: from, End: to, Offset: s.table[from].offset})
		}
	}
	return found
}

func (s *state) lastMmap() (last jit.Time) {
	for _, p := range s.table {
		last = max(last, p.mmap)
	}
	return last
}

func randomRange(random *rand.Rand) (start, end uint64) {
	start = random.Uint64N(pages)
	return start, start + 1 + random.Uint64N(min(pages-start, 1<<random.IntN(6)))
}

func TestSpaceMatchesAPageTable(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		states := []*state{{}}
		for mmap := jit.Time(1); mmap <= 60; mmap++ {
			parent := states[len(states)-1]
			if random.IntN(8) == 0 { // the child of an earlier fork goes on
				parent = states[random.IntN(len(states))]
			}
			start, end := randomRange(random)
			next := parent.with(start, end, random.Uint64N(99), mmap)
			next.parent, states = parent, append(states, &next)
		}
		// Earlier spaces are checked last, as waiting samples and forks still use them.
		for i, s := range states {
			check := func(what string, got, want []jit.Mapping) {
				if !slices.Equal(got, want) {
					t.Fatalf("seed %d, after mmap %d: %s is %v, want %v", seed, i, what, got, want)
				}
			}
			var highest uint64
			for at := range uint64(pages) {
				var got []jit.Mapping
				if m, ok := s.At(at); ok {
					got, highest = append(got, m), at+1
				}
				check("the mapping at an address", got, s.mappings(at, at+1, 0))
			}
			if s.End() != highest {
				t.Fatalf("seed %d, after mmap %d: it ends at %d, want %d", seed, i, s.End(), highest)
			}
			var overlapping []jit.Mapping
			start, end := randomRange(random)
			for m := range s.Overlapping(start, end) {
				overlapping = append(overlapping, m.ForJIT())
			}
			check("what overlaps a range", overlapping, s.mappings(start, end, 0))
			check("the whole", slices.Collect(s.AddedSince(nil)), s.mappings(0, pages, 0))
			for earlier := s; earlier != nil; earlier = earlier.parent {
				check("what is new", slices.Collect(s.AddedSince(earlier.Space)), s.mappings(0, pages, earlier.lastMmap()))
			}
		}
	}
}

func TestAnEditorLeavesFrozenSpacesAsTheyWere(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 1))
		var editor Editor
		var model state
		var frozen []state
		for mmap := jit.Time(1); mmap <= 80; mmap++ {
			start, end := randomRange(random)
			model = model.with(start, end, 0, mmap)
			editor.Map(Mapping{Start: start, End: end, Since: mmap})
			if random.IntN(6) == 0 {
				frozen = append(frozen, state{Space: editor.Freeze(), table: model.table})
			}
			if len(frozen) > 0 && random.IntN(20) == 0 { // the child of a fork goes on
				model = frozen[random.IntN(len(frozen))]
				editor = model.Edit()
			}
		}
		for i, s := range append(frozen, state{Space: editor.Space, table: model.table}) {
			if got, want := slices.Collect(s.AddedSince(nil)), s.mappings(0, pages, 0); !slices.Equal(got, want) || s.root.len() != len(want) {
				t.Fatalf("seed %d, space %d: %d mappings, %v; want %v", seed, i, s.root.len(), got, want)
			}
		}
	}
}

func TestRereadKeepsOnlyTheNewerRecords(t *testing.T) {
	s := Space{}.With(Mapping{Start: 0, End: 2, Since: 9}).With(Mapping{Start: 12, End: 14, Offset: 7, Since: 10})
	listed := []procmaps.Mapping{{Start: 4, End: 8}, {Start: 6, End: 10}, {Start: 10, End: 16}}
	want := []jit.Mapping{{Start: 4, End: 6}, {Start: 6, End: 10}, {Start: 10, End: 12}, {Start: 12, End: 14, Offset: 7}, {Start: 14, End: 16, Offset: 4}}
	if got := slices.Collect(s.Reread(nil, listed, 10).AddedSince(s)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func (n *node) depth() int {
	if n == nil {
		return 0
	}
	return 1 + max(n.left.depth(), n.right.depth())
}

// The depth bounds the work of a lookup and of an mmap, and what a fork's mmap copies. Its mean is under 2.5 log n.
func TestTheTreeStaysShallowInAnyOrder(t *testing.T) {
	const count = 20000
	for name, slot := range map[string]func(i uint64) uint64{
		"upwards":         func(i uint64) uint64 { return i },
		"downwards":       func(i uint64) uint64 { return count - i },
		"from both ends":  func(i uint64) uint64 { return count/2 + (count/2-i/2)*(i%2*2-1) },
		"again and again": func(i uint64) uint64 { return i % (count / 4) },
	} {
		s := Space{}.With(Mapping{End: 4 * count}) // which each cuts
		for i := range uint64(count) {
			s = s.With(Mapping{Start: 2 * slot(i), End: 2*slot(i) + 1})
		}
		if depth := s.root.depth(); depth > 5*bits.Len(count) {
			t.Errorf("%s: %d mappings are %d deep", name, s.root.len(), depth)
		}
	}
}
