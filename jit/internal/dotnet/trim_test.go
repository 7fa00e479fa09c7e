package dotnet

import (
	"testing"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/journal"
)

func TestATrimKeepsTheLatestProofs(t *testing.T) {
	j := new(journal.Journal)
	k := &cache{journal: j, pdbs: newPDBs(0, j)}
	k.empty()
	for start := range uint64(100) {
		f := &function{name: stubName, interval: always}
		if f.Start = start; start%2 == 1 {
			f.interval = interval{1, code.Time(start)}
		}
		k.functions[start], k.functionBytes = f, k.functionBytes+f.bytes()
	}
	limit := k.bytes() / 10
	if k.trim(limit); len(k.functions) != 5 || k.functions[99] == nil || k.functions[91] == nil || k.bytes() > limit {
		t.Errorf("%d bytes of %d are left: %v", k.bytes(), limit, k.functions)
	}
}

func TestPDBsGetTheirRoomBackAfterAShortage(t *testing.T) {
	p := newPDBs(0, new(journal.Journal))
	if p.bytes = pdbBudget; !p.shrink(1<<20) || p.regrow(code.Now()) || p.limit > 1<<20 {
		t.Fatalf("in the shortage they may take %d bytes", p.limit)
	}
	if later := code.Now() + shrunkFor; !p.regrow(later) || p.limit != pdbBudget || p.regrow(later) {
		t.Errorf("after it they may take %d bytes", p.limit)
	}
}
