package unwind

import (
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/proffs/proffs/resolve/internal/sites"
)

// knownMachine is a machine whose native functions are all in one mapping. It counts the frames that are asked for.
type knownMachine struct {
	*machine
	table sites.Table
	asked int
}

func (m *knownMachine) KnownAround(uint64, bool) (sites.Mapped, bool) {
	return sites.Mapped{Locker: new(sync.Mutex), Table: &m.table, Start: codeBase, End: m.nextStart(), Offset: codeBase}, true
}

func (m *knownMachine) UserAt(address uint64, resumable bool) (*sites.Site, Kind) {
	m.asked++
	return m.machine.UserAt(address, resumable)
}

func TestKnownFramesGiveTheSameStack(t *testing.T) {
	onEachArch(t, func(parent *machine) {
		var askedAll, askedKnown int
		for seed := range uint64(150) {
			m, random := newMachine(parent.T, parent.arch), rand.New(rand.NewPCG(seed, 3))
			randomStack(m, random)
			if !m.arch.HasLink() || sites.StepsOf(m.functions[len(m.functions)-1].site).Go == nil {
				for range random.IntN(6) {
					m.callWithTable("inner", random.IntN(2) == 0, random.IntN(4))
				}
			}
			known, unknown := &knownMachine{machine: m}, &knownMachine{machine: m}
			for i, f := range m.functions {
				for offset := range uint64(functionSize) {
					if f.kind == Native && random.IntN(10) > 0 {
						known.table.Put(codeBase+functionSize*uint64(i)+offset, f.site)
					}
				}
			}
			for try := range 20 {
				s, word := m.sample(all), int(m.arch.WordSize)
				for range try % 4 {
					from, to := word*random.IntN(len(s.Stack)/word), word*random.IntN(len(s.Stack)/word)
					copy(s.Stack[to:to+word], s.Stack[from:])
				}
				if try%3 == 0 {
					s.Stack, s.Depth = s.Stack[:random.IntN(len(s.Stack))], 1+random.IntN(30)
				}
				walk := func(code Code) string {
					w := m.walker(s)
					w.Code = code
					w.Walk()
					return m.text(w.Stack)
				}
				if got, want := walk(known), walk(unknown); got != want {
					m.Fatalf("seed %d, try %d:\ngot  %s\nwant %s", seed, try, got, want)
				}
			}
			askedAll, askedKnown = askedAll+unknown.asked, askedKnown+known.asked
		}
		if askedKnown >= askedAll {
			parent.Errorf("%d frames were asked for, and %d with none known", askedKnown, askedAll)
		}
	})
}
