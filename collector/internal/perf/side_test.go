package perf

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// sideAt is a side record whose data is its sample's id, some times over.
func sideAt(at Time, number uint32, id uint64, copies int) Record {
	head := []uint64{0, 7 << 32, uint64(at), 0, uint64(sideMark|number) << 32}
	return makeRecord(unix.PERF_RECORD_SAMPLE, 0, append(head, slices.Repeat([]uint64{id}, copies)...)...)
}

func TestSideRecordsComeWithTheirSample(t *testing.T) {
	for seed := range uint64(50) {
		random, ring := rand.New(rand.NewPCG(seed, 1)), plainRing(2048)
		ring.hasSide = true
		written := map[uint64]int{} // how many side records each sample has
		var scratch []byte
		var order []uint64
		for id := uint64(1); id < 2000; id++ {
			count, fits := 1+random.IntN(3), true
			for number := 0; number < count && fits; number++ {
				fits = ring.write(sideAt(Now()+Time(time.Hour), uint32(number), id, 1+random.IntN(20)))
				if random.IntN(20) == 0 && len(order) == 0 && ring.Poll() != nil {
					t.Fatalf("seed %d: a side record passed for a sample", seed)
				}
			}
			if fits && random.IntN(10) > 0 && ring.write(makeRecord(unix.PERF_RECORD_SAMPLE, 0, id, 0, id, 0, 1<<62)) {
				written[id], order = count, append(order, id)
			}
			if random.IntN(4) > 0 {
				continue
			}
			for sample := ring.Poll(); sample != nil; sample, order = ring.Next(), order[1:] {
				var got []uint64
				for tid, raw := range ring.Side(&scratch).All() {
					got = append(got, binary.NativeEndian.Uint64(raw[len(raw)-8:])*uint64(tid)/7)
				}
				if want := slices.Repeat(order[:1], written[order[0]]); uint64(sample.Time()) != order[0] || !slices.Equal(got, want) {
					t.Fatalf("seed %d: sample %d came with %v, want %v", seed, sample.Time(), got, want)
				}
			}
			if len(order) > 0 {
				t.Fatalf("seed %d: %v were left behind", seed, order)
			}
		}
	}
}

func TestOldSideRecordsDoNotBlockARing(t *testing.T) {
	ring := plainRing(1024)
	ring.hasSide = true
	large := sideAt(Now()-Time(time.Second), 0, 1, 100)
	if !ring.write(large) || ring.write(large) {
		t.Fatal("want room for one record")
	}
	if ring.Poll() != nil || !ring.write(large) {
		t.Error("a side record whose sample was lost still takes the room")
	}
}
