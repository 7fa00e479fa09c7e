package unwind

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// randomStack calls random functions, and returns their names, innermost first.
func randomStack(m *machine, random *rand.Rand) []string {
	m.start()
	onlyGo := m.arch.HasLink() && random.IntN(4) == 0 // there, other code would overwrite the word under a Go frame
	for i := range 1 + random.IntN(20) {
		name, kind := fmt.Sprint("f", i), random.IntN(7)
		if onlyGo {
			kind = 3
		} else if m.arch.HasLink() && kind == 3 {
			kind = 0
		}
		switch kind {
		case 0, 1:
			m.callWithTable(name, random.IntN(3) > 0, random.IntN(40))
		case 2:
			m.callBare(name)
		case 3:
			m.callGo(name)
		case 4:
			m.callGenerated(name, random.IntN(2) == 0)
		case 5:
			m.claim(m.callFramed(name), name)
		case 6:
			m.callLeaf(name)
			m.signal()
		}
	}
	var names []string
	for _, f := range slices.Backward(m.functions) {
		names = append(names, f.site.Place().Frames[0].Method)
	}
	return names
}

func TestAStackIsRightOrMarked(t *testing.T) {
	onEachArch(t, func(parent *machine) {
		for seed := range uint64(500) {
			m, random := newMachine(parent.T, parent.arch), rand.New(rand.NewPCG(seed, 0))
			want := strings.Join(randomStack(m, random), " ")
			if got := m.walk(m.sample(all)); got != want {
				m.Fatalf("seed %d:\ngot  %s\nwant %s", seed, got, want)
			}
			for range 10 {
				s := m.sample(random.IntN(100))
				s.Depth = 1 + random.IntN(40)
				got := m.walk(s)
				known, truncated := strings.CutSuffix(got, "...")
				if truncated && !strings.HasPrefix(want+" ", known) || !truncated && got != want || len(strings.Fields(known)) > s.Depth {
					m.Fatalf("seed %d, %d bytes, depth %d:\ngot  %s\nwant %s", seed, len(s.Stack), s.Depth, got, want)
				}
			}
		}
	})
}

func TestResumingChangesNothing(t *testing.T) {
	onEachArch(t, func(parent *machine) {
		for seed := range uint64(500) {
			m, random := newMachine(parent.T, parent.arch), rand.New(rand.NewPCG(seed, 1))
			want := strings.Join(randomStack(m, random), " ")
			var unread []*function
			for _, f := range slices.Backward(m.functions) {
				if f.kind == Native && random.IntN(3) == 0 {
					f.kind, unread = NotLoaded, append(unread, f)
				}
			}
			w := m.walker(m.sample(all))
			for done := w.Walk(); !done; done = w.Resume() {
				unread[0].kind, unread = Native, unread[1:]
			}
			if got := m.text(w.Stack); got != want || len(unread) > 0 {
				m.Fatalf("seed %d, %d files unread:\ngot  %s\nwant %s", seed, len(unread), got, want)
			}
		}
	})
}

func TestACorruptStackEndsWithinItsDepth(t *testing.T) {
	onEachArch(t, func(parent *machine) {
		for seed := range uint64(500) {
			m, random := newMachine(parent.T, parent.arch), rand.New(rand.NewPCG(seed, 2))
			randomStack(m, random)
			s, word := m.sample(all), int(m.arch.WordSize)
			s.Depth = 30
			for range 5 { // its own words are the ones most likely to lead somewhere
				from, to := word*random.IntN(len(s.Stack)/word), word*random.IntN(len(s.Stack)/word)
				copy(s.Stack[to:to+word], s.Stack[from:])
			}
			if w := m.walker(s); !w.Walk() || len(w.Stack.Sites) == 0 || len(w.Stack.Sites) > s.Depth {
				m.Fatalf("seed %d: %s", seed, m.text(w.Stack))
			}
		}
	})
}
