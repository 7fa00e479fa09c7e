package hotspot

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/proffs/proffs/jit/internal/code"
)

const maxLoads = 4096

// sharedState is the part of a source that other goroutines read, through Status, Code, Loads and Bytes. mu guards the
// fields below it, and is never held during I/O.
type sharedState struct {
	cached   atomic.Int64 // bytes in the caches
	mayDefer atomic.Bool

	mu      sync.Mutex // guards the fields below
	status  code.Status
	regions map[uint64]code.Region
	loads   []code.Load
}

func (s *sharedState) setStatus(runtime, source string, problems ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status.Runtime, s.status.Source, s.status.Problems = runtime, source, problems
}

// addProblem adds a problem, once.
func (s *sharedState) addProblem(problem string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.status.Problems, problem) {
		s.status.Problems = append(s.status.Problems, problem)
	}
}

func (s *sharedState) load(r code.Region, reused bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.regions == nil {
		s.regions = map[uint64]code.Region{}
	}
	s.regions[r.Address] = r
	if reused {
		s.status.Reused++
	}
	s.record(code.Loaded, r)
}

func (s *sharedState) unload(address uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r, ok := s.regions[address]; ok {
		delete(s.regions, address)
		s.record(code.Unloaded, r)
	}
}

// forget drops a region that has left the cache. It records no unload, as the code may still be there.
func (s *sharedState) forget(address uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.regions, address)
}

// record appends to the recent loads. mu is held.
func (s *sharedState) record(action code.Action, r code.Region) {
	if len(s.loads) == maxLoads {
		s.loads = slices.Delete(s.loads, 0, maxLoads/4)
	}
	s.loads = append(s.loads, code.Load{Time: code.Now(), Action: action, Region: r})
}

func (s *sharedState) Status() code.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := s.status
	status.Regions, status.Problems = len(s.regions), slices.Clone(status.Problems)
	status.Calm = s.mayDefer.Load()
	return status
}

func (s *sharedState) Code() []code.Region {
	s.mu.Lock()
	regions := slices.Collect(maps.Values(s.regions))
	s.mu.Unlock()
	slices.SortFunc(regions, func(a, b code.Region) int { return cmp.Compare(a.Address, b.Address) })
	return regions
}

func (s *sharedState) Loads() []code.Load {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.loads)
}

func (s *sharedState) Bytes() int {
	const perRegion, perLoad = 128, 64
	s.mu.Lock()
	defer s.mu.Unlock()
	return int(s.cached.Load()) + perRegion*len(s.regions) + perLoad*cap(s.loads)
}
