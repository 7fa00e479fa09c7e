package view

import (
	"fmt"
	"slices"
	"testing"

	"github.com/proffs/proffs/collector/internal/store"
)

// oneFrame is a stack of one location, which has an inlined call.
type oneFrame struct {
	address uint64
	buildID string
}

func (oneFrame) Len() int { return 1 }

func (s oneFrame) Key(int) store.Key { return store.Key(s.address + 1) }

func (s oneFrame) Location(int) store.Location {
	return store.Location{Image: "/bin/a", BuildID: s.buildID, Address: s.address, Frames: []store.Frame{{Method: "inlined"}, {Method: fmt.Sprint("f", s.address%11)}}}
}

func snapshotOf(stacks ...oneFrame) *store.Snapshot {
	s := store.New()
	for _, stack := range stacks {
		s.Add(&store.Sample{Process: &store.Process{Key: 1}, Count: 1, Value: 1, Stack: stack})
	}
	return s.Snapshot(store.Moment{End: 1, Inline: true})
}

func TestSitesThatEvictEachOtherTakeBoundedMemory(t *testing.T) {
	stacks := make([]oneFrame, 2*recentSites)
	for i := range stacks {
		stacks[i].address = uint64(i)
	}
	snapshot := snapshotOf(stacks...)
	sparse, whole := newFrames(snapshot, false), newFrames(snapshot, false)
	whole.fillSites()
	for i := range 5 * len(stacks) {
		id := store.LocationID((len(stacks) - 1) - i%len(stacks)) // not in the order of the whole table
		if got, want := sparse.site(id), whole.site(id); got.innermost != want.innermost || !slices.Equal(sparse.outer(got), whole.outer(want)) {
			t.Fatalf("location %d differs at lookup %d", id, i)
		}
	}
	if len(sparse.inlined) > 3*len(whole.inlined) {
		t.Errorf("%d inlined frames are kept for a table of %d", len(sparse.inlined), len(whole.inlined))
	}
}

// Or a listing of the past would show one file as two builds.
func TestAFileHasOneHashWithOrWithoutItsHeadTailHash(t *testing.T) {
	var hashes []string
	for trace := range Of(snapshotOf(oneFrame{0, "hash:ab"}, oneFrame{1, "hash:ab:cd"})).Traces() {
		hashes = append(hashes, trace.Frames[0].Hash)
	}
	if !slices.Equal(hashes, []string{"hash:ab", "hash:ab"}) {
		t.Errorf("got %q", hashes)
	}
}
