package memory

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// spareBytes of garbage are not worth a collection.
	spareBytes = 2 << 20
	// The pause doubles after each release, up to Go's own pause between the collections of an idle program.
	firstReleasePause, lastReleasePause = 2 * time.Second, 2 * time.Minute
)

// Heap steers Go's garbage collector, for the whole process. The zero value is ready.
type Heap struct {
	limit        int64 // as last given to Go
	releaseAfter time.Time
	releasePause time.Duration
}

// Limit has the garbage collector keep the heap within a size. While more than that is in use the limit gives way, or
// the collector would run without pause. It gives only an eighth, as a hard limit may be near.
func (h *Heap) Limit(bytes int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	wanted := max(int64(bytes), int64(live[0].Value.Uint64())*9/8+runtimeBytes)
	if wanted != h.limit { // even asking for the limit stops the world
		h.limit = wanted
		debug.SetMemoryLimit(wanted)
	}
}

// Release gives an idle daemon's garbage back to the system. Go would keep as much of it as there is live data.
func (h *Heap) Release(now time.Time) {
	if now.Before(h.releaseAfter) {
		return
	}
	sizes := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(sizes)
	live, held := sizes[0].Value.Uint64(), sizes[1].Value.Uint64()+sizes[2].Value.Uint64()
	if held > live+max(live/4, spareBytes) {
		h.releasePause = min(max(2*h.releasePause, firstReleasePause), lastReleasePause)
		h.releaseAfter = now.Add(h.releasePause)
		go debug.FreeOSMemory()
	}
}
