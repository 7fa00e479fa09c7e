package memory

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// spareBytes of garbage are not worth a collection.
	spareBytes = 2 << 20
	// leastGarbageBytes may build up between two collections, however short memory is.
	leastGarbageBytes = 4 << 20
	// The pause doubles after each release, up to Go's own pause between the collections of an idle program.
	firstReleasePause, lastReleasePause = 2 * time.Second, 2 * time.Minute
)

// Heap steers Go's garbage collector, for the whole process. The zero value is ready, and must not be copied.
type Heap struct {
	releaseAfter time.Time
	releasePause time.Duration
	mostNames    int // since the last release

	mu            sync.Mutex // guards the rest
	wanted, limit int64      // as given to Limit, and as last given to Go
}

// Limit has the garbage collector keep Go's memory within a size. While that would leave little room for garbage the limit
// gives way, or the collector would run without pause. It returns by how much.
func (h *Heap) Limit(bytes int) (excess int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.wanted == 0 {
		h.adjustAfterEachCollection()
	}
	h.wanted = max(int64(bytes), 1)
	h.adjust()
	return int(h.limit - h.wanted)
}

// adjustAfterEachCollection does not wait for the next Limit, whose caller a collector that never pauses would hold up.
func (h *Heap) adjustAfterEachCollection() {
	runtime.AddCleanup(new(*byte), func(h *Heap) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.adjust()
		h.adjustAfterEachCollection()
	}, h)
}

func (h *Heap) adjust() {
	sizes := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
		{Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/objects:bytes"},
	}
	metrics.Read(sizes)
	size := func(i int) int64 { return int64(sizes[i].Value.Uint64()) }
	// The limit covers stacks, Go's own bookkeeping and the unused parts of pages too.
	live, overhead := size(0), size(1)-size(2)-size(3)-size(4)
	limit := max(h.wanted, (live+overhead+max(live/16, leastGarbageBytes))&^(1<<20-1))
	if limit != h.limit { // even asking for the limit stops the world
		h.limit = limit
		debug.SetMemoryLimit(limit)
	}
}

// Release gives an idle daemon's garbage back to the system. Go would keep as much of it as there is live data. What names
// have shrunk by is garbage too, though no collection has shown that yet.
func (h *Heap) Release(now time.Time, names int) {
	h.mostNames = max(h.mostNames, names)
	shrunk := h.mostNames-names > spareBytes
	if now.Before(h.releaseAfter) && !shrunk {
		return
	}
	sizes := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(sizes)
	live, held := sizes[0].Value.Uint64(), sizes[1].Value.Uint64()+sizes[2].Value.Uint64()
	if shrunk || held > live+max(live/4, spareBytes) {
		h.mostNames = names
		h.releasePause = min(max(2*h.releasePause, firstReleasePause), lastReleasePause)
		h.releaseAfter = now.Add(h.releasePause)
		go debug.FreeOSMemory()
	}
}
