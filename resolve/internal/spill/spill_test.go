package spill

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sort"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/testdata/need"
)

func newTestStore(t *testing.T, room int) *Store {
	t.Setenv("TMPDIR", t.TempDir())
	store := NewStore(room)
	t.Cleanup(store.Close)
	return store
}

// item does not divide a chunk, and is large enough for a run to have few.
type item struct {
	key uint64
	_   [95]uint64
}

func TestASortedIndexAgainstASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	run := maxRunBytes / sizeOf[item]()
	for _, room := range []int{0, 3 * maxRunBytes, 1 << 30} {
		for _, count := range []int{0, 1, blockItems, run + 1, 2 * run} {
			set := newTestStore(t, room).NewSet()
			sorter := NewSorter(set, random.IntN(2*count+1), func(a, b item) int { return cmp.Compare(a.key, b.key) })
			keys := make([]uint64, count)
			for i := range keys {
				keys[i] = 5 + random.Uint64N(uint64(count))
				sorter.Add(item{key: keys[i]})
			}
			slices.Sort(keys)
			builder := NewIndexBuilder(set, random.IntN(2*count+1), func(i *item) uint64 { return i.key })
			for next := range sorter.Sorted() {
				builder.Append(next)
			}
			index := builder.Finish()
			if index.Len() != count || set.MemoryBytes() > max(room, smallBytes) {
				t.Fatalf("with room for %d bytes, %d of %d items take %d", room, index.Len(), count, set.MemoryBytes())
			}
			window := index.Window()
			for i, key := range keys {
				if got := window.From(i, 1)[0].key; got != key {
					t.Fatalf("item %d of %d is %d, want %d", i, count, got, key)
				}
			}
			for range 50 {
				key := random.Uint64N(uint64(count) + 10)
				want := sort.Search(count, func(i int) bool { return keys[i] > key }) - 1
				if got, at := index.Last(key); at != want || at >= 0 && got.key != keys[at] {
					t.Fatalf("%d among %d items: got %d at %d, want that at %d", key, count, got.key, at, want)
				}
			}
		}
	}
}

func copyOf(t *testing.T, set *Set, data []byte) *Array[byte] {
	t.Helper()
	array, err := CopyAt(set, bytes.NewReader(data), 0, uint64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	return array
}

func TestAnArrayIsReadWhileItMovesToDisk(t *testing.T) {
	data := make([]byte, 3*chunkBytes+5)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	store := newTestStore(t, 1<<30)
	set := store.NewSet()
	array := copyOf(t, set, data)
	var readers sync.WaitGroup
	check := func() {
		for from := 0; from < len(data); from += 9999 {
			if !bytes.Equal(array.Slice(from, from+20_000), data[from:min(from+20_000, len(data))]) {
				t.Errorf("wrong bytes at %d", from)
			}
		}
	}
	readers.Go(check)
	if err := set.Spill(); err != nil || set.MemoryBytes() != 0 || set.DiskBytes() != len(data) {
		t.Errorf("%v; %d bytes are in memory and %d on disk", err, set.MemoryBytes(), set.DiskBytes())
	}
	check()
	readers.Wait()
	if names, _ := os.ReadDir(store.dir); len(names) > 0 {
		t.Errorf("the file has a name: %v", names)
	}
	store.Close()
	if got := array.Slice(0, 8); set.Err() == nil || !bytes.Equal(got, make([]byte, 8)) {
		t.Errorf("a read that fails gives %v and %v", got, set.Err())
	}
}

func TestStrings(t *testing.T) {
	long := strings.Repeat("x", 2*longWindowBytes)
	array := copyOf(t, newTestStore(t, 0).NewSet(), []byte("short\x00"+long+"\x00endless"))
	for _, c := range []struct {
		offset, limit int
		want          string
		ended         bool
	}{
		{0, 6, "short", true}, {0, 5, "short", false}, {6, 1 << 20, long, true}, {6, 3000, long[:3000], false},
		{7 + len(long), 100, "endless", false}, {1 << 30, 100, "", false},
	} {
		window := array.Window()
		if got, ended := CString(&window, c.offset, c.limit); string(got) != c.want || ended != c.ended {
			t.Errorf("at %d, up to %d: got %d bytes and %v", c.offset, c.limit, len(got), ended)
		}
	}
}

func TestTheChunksOfGarbageAreUsedAgain(t *testing.T) {
	store, data := newTestStore(t, 0), make([]byte, 2*chunkBytes)
	copyOf(t, store.NewSet(), data)
	freed := func() bool {
		runtime.GC()
		store.mu.Lock()
		defer store.mu.Unlock()
		return len(store.free) == 2
	}
	for deadline := time.Now().Add(time.Minute); !freed(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("they are never freed")
		}
	}
	if copyOf(t, store.NewSet(), data); store.chunks != 2 {
		t.Errorf("the file has %d chunks", store.chunks)
	}
}

func TestWhatFitsNowhereIsRefused(t *testing.T) {
	store := newTestStore(t, 0)
	store.dir += "/missing"
	set := store.NewSet()
	_, err := Copy(set.Scratch(), bytes.NewReader(make([]byte, 2*smallBytes)), 0)
	if !errors.Is(err, ErrNoRoom) || !errors.Is(set.Err(), ErrNoRoom) || !strings.Contains(err.Error(), store.dir+" (no such file") {
		t.Errorf("got %v, and from the set %v", err, set.Err())
	}
}

func TestABriefStoreUsesMemoryOnlyIfItHasNoFile(t *testing.T) {
	data := make([]byte, 5<<20)
	for dir, onDisk := range map[string]int{t.TempDir(): len(data), t.TempDir() + "/missing": 0} {
		t.Setenv("TMPDIR", dir)
		store := NewBriefStore()
		set := store.NewSet()
		if copyOf(t, set, data); set.DiskBytes() != onDisk {
			t.Errorf("%d bytes are in %s", set.DiskBytes(), dir)
		}
		store.Close()
	}
}

func TestTheFileLeavesAReserveAndFailuresLeaveNothing(t *testing.T) {
	const size = 20 * chunkBytes
	store := newTestStore(t, 1<<30)
	t.Cleanup(func() { _ = unix.Unmount(store.dir, unix.MNT_DETACH) })
	need.That(t, unix.Mount("tmpfs", store.dir, "tmpfs", 0, fmt.Sprint("size=", size)) == nil, "the right to mount a tmpfs")
	check := func(what string, err error) {
		t.Helper()
		var stat unix.Statfs_t
		if !errors.Is(err, ErrNoRoom) || unix.Statfs(store.dir, &stat) != nil || stat.Bfree != stat.Blocks {
			t.Errorf("%s gives %v, and leaves %d of %d blocks", what, err, stat.Bfree, stat.Blocks)
		}
	}
	set, data := store.NewSet(), make([]byte, size-chunkBytes)
	copyOf(t, set, data)
	check("a move", set.Spill())

	store.SetRoom(0)
	_, err := Copy(store.NewSet(), bytes.NewReader(data), 0)
	check("a copy", err)

	set = store.NewSet()
	first := copyOf(t, set.Scratch(), data[:size/2])
	_, err = Copy(set, bytes.NewReader(data), 0)
	set.Discard()
	check("a discarded set", err)
	runtime.KeepAlive(first)
}

func TestArraysDoNotMoveUnderOneWhoMayNotWait(t *testing.T) {
	set := newTestStore(t, 1<<30).NewSet()
	array := copyOf(t, set, make([]byte, chunkBytes))
	var mover sync.WaitGroup
	set.WhileInMemory(func() {
		mover.Go(func() { _ = set.Spill() })
		for admitted := true; admitted; runtime.Gosched() { // until the move is all but done
			admitted = false
			set.WhileInMemory(func() { admitted = true })
		}
		if set.DiskBytes() > 0 || array.memory.Load() == nil {
			t.Error("the array has moved")
		}
	})
	mover.Wait()
	set.WhileInMemory(func() { t.Error("it is read from disk") })
}

func TestWhatCannotMoveGoesByTheShareAndNotTheRoom(t *testing.T) {
	store := newTestStore(t, 8<<20)
	store.SetRoom(0)
	if set := store.NewSet(); !set.TakeFixed(4<<20) || set.TakeFixed(5<<20) {
		t.Error("the limit is not half of the share")
	}
}

func TestADiscardedSetGivesItsRoomBack(t *testing.T) {
	store := newTestStore(t, 8<<20)
	set := store.NewSet()
	copyOf(t, set.Scratch(), make([]byte, 1<<20))
	set.TakeFixed(1 << 20)
	taken := 8<<20 - store.room.Load()
	if set.Discard(); taken < 2<<20 || store.room.Load() != 8<<20 {
		t.Errorf("it took %d bytes, and now the room is %d", taken, store.room.Load())
	}
}
