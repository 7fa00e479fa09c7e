package generated

import (
	"math/rand/v2"
	"testing"
)

const kib = 1 << 10

func TestTheLargestCachesAreCutToOneSize(t *testing.T) {
	var b Budget
	var woken []int
	accounts := make([]account, 4)
	held := []usage{{100 * kib, 0}, {2000 * kib, 0}, {3000 * kib, 0}, {0, 300 * kib}}
	for i := range accounts {
		accounts[i].wake = func() { woken = append(woken, i) }
		b.charge(&accounts[i], held[i])
	}
	if b.SetLimit(5400 * kib); len(woken) > 0 {
		t.Errorf("%v were woken within the limit", woken)
	}
	if b.SetLimit(1400 * kib); len(woken) != 2 || woken[0]+woken[1] != 3 {
		t.Errorf("%v were woken, want 1 and 2", woken)
	}
	for i, want := range []int{100 * kib, 500 * kib, 500 * kib, 0} {
		if keep, fits := b.charge(&accounts[i], held[i]); keep != want || !fits {
			t.Errorf("runtime %d may keep %d (%v), want %d", i, keep, fits, want)
		}
	}
}

func TestOnlyWhatIsPinnedDropsARuntime(t *testing.T) {
	var b Budget
	var small, large, cached account
	b.SetShare(1000 * kib)
	b.SetLimit(100 * kib)
	fits := func(a *account, u usage) bool {
		_, fits := b.charge(a, u)
		return fits
	}
	if !fits(&small, usage{0, 20 * kib}) || !fits(&large, usage{0, 900 * kib}) || !fits(&cached, usage{9000 * kib, 0}) {
		t.Error("a runtime was dropped, although what is pinned fits in the share")
	}
	if fits(&large, usage{0, 990 * kib}) || !fits(&small, usage{0, 21 * kib}) || !fits(&cached, usage{9000 * kib, 0}) {
		t.Error("want the large one dropped, and no other")
	}
	if fits(&large, usage{}); b.Used() != 9021*kib {
		t.Errorf("%d bytes are left", b.Used())
	}
	if fits(&small, usage{}) && fits(&cached, usage{}) && b.InUse() {
		t.Error("it is in use with no runtime")
	}
}

func TestRuntimesThatObeyEndWithinTheLimit(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var b Budget
		limit := (2000 + random.IntN(8000)) * kib
		b.SetLimit(limit)
		accounts := make([]account, 1+random.IntN(12))
		for i := range accounts {
			b.charge(&accounts[i], usage{random.IntN(1 + random.IntN(8000*kib)), random.IntN(100 * kib)})
		}
		wanted := b.Used()
		for i := range accounts {
			a := &accounts[i]
			keep, _ := b.charge(a, a.usage)
			b.charge(a, usage{keep, a.pinned})
		}
		if got := b.Used(); got > limit || got < min(wanted, limit)-len(accounts) {
			t.Errorf("seed %d: %d of %d bytes are left, at a limit of %d", seed, got, wanted, limit)
		}
	}
}
