package ingest

import (
	"cmp"
	"maps"

	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/store"
)

// RuntimeHeap is the one frame of what a runtime maps for a heap of its own.
const RuntimeHeap = "[runtime heap]"

const maxOwnHeaps = 1024

// OwnHeap is a process whose runtime has a heap that a counter of memory cannot see into.
type OwnHeap struct {
	Runtime       string
	First, Latest int64 // its resident anonymous memory, in bytes
}

// Resident says how many bytes of anonymous memory such a process has now.
func (s *Sink) Resident(p *procs.Process, runtime string, bytes int64) {
	heaps := s.Recording.ownHeaps
	if heap, known := heaps[p.Key]; p.End == 0 && (known || len(heaps) < maxOwnHeaps) {
		heaps[p.Key] = OwnHeap{runtime, cmp.Or(heap.First, bytes), bytes}
	}
}

// OwnHeaps returns a copy of what Sink.Resident has been told.
func (r *Recording) OwnHeaps() map[store.ProcessKey]OwnHeap { return maps.Clone(r.ownHeaps) }
