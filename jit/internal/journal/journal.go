// Package journal keeps the status, the code and the loads of a source that reads a runtime's own tables, and so learns of
// code only from samples.
package journal

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/proffs/proffs/jit/internal/code"
)

const (
	maxLoads, minLoads = 4096, 64
	loadBytes          = 64
	// RegionBytes is what a region takes, without its name.
	RegionBytes = 96
)

// Journal is the part of a source that other goroutines read, through Status, Code, Loads and Bytes. mu guards the
// fields below it, and is never held during I/O.
type Journal struct {
	Cached    atomic.Int64 // bytes in the caches
	MayDefer  atomic.Bool  // see code.Status.Calm
	IsSettled atomic.Bool  // see code.Settler

	mu      sync.Mutex // guards the fields below
	status  code.Status
	regions map[uint64]code.Region
	loads   []code.Load
	noLines []string
}

// SetStatus replaces the runtime, the source and the problems.
func (j *Journal) SetStatus(runtime, source string, problems ...string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.status.Runtime, j.status.Source, j.status.Problems = runtime, source, problems
}

// AddProblem adds a problem, once.
func (j *Journal) AddProblem(problem string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Contains(j.status.Problems, problem) {
		j.status.Problems = append(j.status.Problems, problem)
	}
}

// AddNoLines adds a cause of missing lines, once. Only the first few are kept.
func (j *Journal) AddNoLines(cause string) {
	const maxCauses = 8
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.noLines) < maxCauses && !slices.Contains(j.noLines, cause) {
		j.noLines = append(j.noLines, cause)
	}
}

// NoLines implements code.LineExplainer.
func (j *Journal) NoLines() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.noLines)
}

// Load adds a region.
func (j *Journal) Load(r code.Region, reused bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.regions == nil {
		j.regions = map[uint64]code.Region{}
	}
	j.regions[r.Address] = r
	if reused {
		j.status.Reused++
	}
	j.record(code.Loaded, r)
}

// Unload drops a region that has been freed.
func (j *Journal) Unload(address uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if r, ok := j.regions[address]; ok {
		delete(j.regions, address)
		j.record(code.Unloaded, r)
	}
}

// Forget drops regions that have left the cache. It records no unload, as the code may still be there.
func (j *Journal) Forget(addresses ...uint64) {
	if len(addresses) == 0 {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, address := range addresses {
		delete(j.regions, address)
	}
	j.regions = maps.Collect(maps.All(j.regions)) // a map never shrinks
}

// TrimLoads drops the oldest loads, until about so many bytes of them are left.
func (j *Journal) TrimLoads(limit int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if count := max(limit/loadBytes, minLoads); cap(j.loads) > count {
		j.loads = slices.Clone(j.loads[max(len(j.loads)-count, 0):])
	}
}

// record appends to the recent loads. mu is held.
func (j *Journal) record(action code.Action, r code.Region) {
	if len(j.loads) == maxLoads {
		j.loads = slices.Delete(j.loads, 0, maxLoads/4)
	}
	j.loads = append(j.loads, code.Load{Time: code.Now(), Action: action, Region: r})
}

// Status implements code.Source.
func (j *Journal) Status() code.Status {
	j.mu.Lock()
	defer j.mu.Unlock()
	status := j.status
	status.Regions, status.Problems = len(j.regions), slices.Clone(status.Problems)
	status.Calm = j.MayDefer.Load()
	return status
}

// Settled implements code.Settler.
func (j *Journal) Settled() bool { return j.IsSettled.Load() }

// Code implements code.Source.
func (j *Journal) Code() []code.Region {
	j.mu.Lock()
	regions := slices.Collect(maps.Values(j.regions))
	j.mu.Unlock()
	slices.SortFunc(regions, func(a, b code.Region) int { return cmp.Compare(a.Address, b.Address) })
	return regions
}

// Loads implements code.Source.
func (j *Journal) Loads() []code.Load {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.loads)
}

// Bytes implements code.Source.
func (j *Journal) Bytes() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return int(j.Cached.Load()) + RegionBytes*len(j.regions) + loadBytes*cap(j.loads)
}
