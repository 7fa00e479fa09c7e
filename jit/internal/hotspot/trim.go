package hotspot

import (
	"math"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/journal"
	"github.com/proffs/proffs/jit/internal/lru"
)

const (
	// cacheBudget is in bytes. javac fills about half of it.
	cacheBudget = 16 << 20
	// minCacheBytes holds what a few batches need. With less, nothing would be seen both before and after a sample.
	minCacheBytes = 128 << 10
	// Nothing tells that a Method has been freed. One is taken to be if it has not run for this long, while classes were
	// unloaded this often.
	deadAfter, deadAfterGenerations = code.Time(30 * time.Second), 8
)

// droppedNames lists those of freed and evicted code, until Trim hands them over.
type droppedNames []*code.Name

func (d *droppedNames) add(names ...*code.Name) {
	for _, name := range names {
		if name != nil {
			*d = append(*d, name)
		}
	}
}

// Trim implements code.Trimmer.
func (s *source) Trim(limit int, _ code.Time) (dropped []*code.Name) {
	j := s.jvm
	if j == nil {
		return nil
	}
	const minDead = 256
	if j.publishBytes(); s.Bytes() > limit {
		s.TrimLoads(limit / 8)
		fixed := s.Bytes() - j.cacheBytes() - journal.RegionBytes*s.Status().Regions
		j.evict(max(limit-fixed, minCacheBytes))
	} else if len(j.dropped) > minDead+len(j.sites.byKey)/4 { // enough to pay for a pass over the caches
		j.evict(code.NoLimit)
	} else {
		return nil
	}
	dropped, j.dropped = j.dropped, nil
	j.publishBytes()
	return dropped
}

// keepWithinBudget is for the middle of a batch, and for a caller that never trims.
func (j *jvm) keepWithinBudget() {
	if j.cacheBytes() > cacheBudget {
		j.evict(cacheBudget * 3 / 4)
		j.dropped = nil
	}
}

// evict drops dead code, and then what was used longest ago, until limit bytes are left with the journal's regions. No
// proof is harmed: what is read again has the validity of a first reading.
func (j *jvm) evict(limit int) {
	for pc, r := range j.returns.byAddress.All() {
		if s := j.sites.byKey[keyOf(uint64(pc), false)]; s != nil {
			s.usedAt = max(s.usedAt, r.usedAt)
		}
	}
	j.returns.clear()
	cutoff := code.Time(math.MinInt64)
	if limit != code.NoLimit {
		var census lru.Census
		j.sites.count(&census) // first, as it tells when each blob was used
		j.blobs.count(&census)
		j.methods.count(&census)
		cutoff = census.Cutoff(limit)
	}
	j.sites.evict(cutoff)
	j.blobs.evict(cutoff)
	j.methods.evict(cutoff)
}

func (j *jvm) cacheBytes() int {
	return j.methods.bytes + j.blobs.bytes() + j.sites.bytes + j.returns.bytes() + (nameBytes+frameBytes)*len(j.dropped)
}

func (j *jvm) publishBytes() {
	j.shared.Cached.Store(int64(j.cacheBytes() + j.vm.Bytes() + j.threads.bytes() + cap(j.virtual.chunk) + len(j.sites.interpreter.Code)))
}
