package ingest

import (
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/store"
)

// BlockID tells a sampled block of memory from the other live ones of its process. Its address will do.
type BlockID = store.BlockID

// A gauge's sampler makes the calls below in the order of its records. For any other counter they do nothing, so one
// sampler can serve both kinds. A process's blocks go with its exit or exec, and all go when the counter starts again.

// Born says that the sample from this origin is of a block that stays until it is freed. The result is for Add or Store.
// The block may be freed before its names are ready. It takes the place of any other with its id.
func (s *Sink) Born(from Origin, id BlockID) Origin {
	if r := s.Recording.At(from.Time); r != nil && r.gauge != nil && r.holdsFor(&from.Process.Process) {
		from.birth = r.gauge.Born(from.Process.Key, id)
	}
	return from
}

// Freed ends a block. An id that is not alive is ignored.
func (s *Sink) Freed(p *procs.Process, id BlockID) { s.Reduced(p, id, 0) }

// Reduced says that only a part, from 0 to 1, of what a block held is left, as after an munmap of its end.
func (s *Sink) Reduced(p *procs.Process, id BlockID, part float64) {
	if g := s.Recording.gauge; g != nil {
		g.Reduce(p.Key, id, part)
	}
}

// FreedAll ends all blocks of a process, or with nil of every process. It is for when frees have been lost.
func (s *Sink) FreedAll(p *procs.Process) {
	switch g := s.Recording.gauge; {
	case g == nil:
	case p == nil:
		g.FreeAll()
	default:
		g.FreeProcess(p.Key)
	}
}
