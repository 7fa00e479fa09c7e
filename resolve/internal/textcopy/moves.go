package textcopy

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/resolve/internal/procmaps"
	"github.com/proffs/proffs/resolve/internal/space"
)

const (
	// maxLooks bounds the readings of one process's maps, since a JIT makes executable memory all the time.
	maxLooks = 6
	// firstPause grows fourfold with each look.
	firstPause = jit.Time(10 * time.Millisecond)
)

// Moves finds the anonymous memory that a process has put over a file's code with mremap, of which the kernel writes
// no record. The only sign is that executable memory was made somewhere else, so that has /proc read. The zero value
// is ready, and any goroutine may use it.
type Moves struct {
	dueAt atomic.Int64 // samples from this time on wait for a look; 0 for none
	moved atomic.Pointer[space.Space]

	mu    sync.Mutex      // guards the rest
	made  []space.Mapping // executable memory that may yet be moved
	looks int
}

// Inherit gives the child of a fork what is known of its parent's memory.
func (v *Moves) Inherit(parent *Moves) {
	parent.mu.Lock()
	defer parent.mu.Unlock()
	v.moved.Store(parent.moved.Load())
	if parent.looks == 0 { // after a look, what is left is a JIT's, and not worth one in each child
		v.made = slices.Clone(parent.made)
		v.dueAt.Store(parent.dueAt.Load())
	}
}

// Made records new anonymous executable memory.
func (v *Moves) Made(m space.Mapping) {
	const maxMade = 16
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.looks < maxLooks {
		if len(v.made) == 0 || v.looks == 0 {
			v.dueAt.CompareAndSwap(0, int64(m.Since))
		}
		if len(v.made) < maxMade {
			v.made = append(v.made, m)
		}
	}
}

// Due reports whether a sample of a file's code must wait for Look.
func (v *Moves) Due(at jit.Time) bool {
	due := v.dueAt.Load()
	return due != 0 && int64(at) >= due
}

// Overlap reports whether Over may return anything for a file's mapping.
func (v *Moves) Overlap(file *space.Mapping) bool {
	if moved := v.moved.Load(); moved != nil {
		for range moved.Overlapping(file.Start, file.End) {
			return true
		}
	}
	return false
}

// Over returns the memory that had been moved over an address of a file's mapping by the given time, or nil.
func (v *Moves) Over(file *space.Mapping, address uint64, at jit.Time) *space.Mapping {
	if moved := v.moved.Load(); moved != nil {
		if m := moved.Find(address); m != nil && file.Since <= m.Since && m.Since <= at {
			return m
		}
	}
	return nil
}

// Look compares a process's recorded mappings with its real ones. It blocks.
func (v *Moves) Look(pid jit.PID, recorded space.Space) {
	now := jit.Now()
	v.mu.Lock()
	sought := slices.Clone(v.made)
	v.mu.Unlock()
	var watched, overFiles []procmaps.Range
	for m := range recorded.All() {
		if m.Image != nil {
			watched = append(watched, procmaps.Range{Start: m.Start, End: m.End})
		}
	}
	for _, made := range sought {
		watched = append(watched, procmaps.Range{Start: made.Start, End: made.Start + 1})
	}
	var stayed []uint64
	_ = procmaps.ScanRanges(jit.PID(foreign.LivingThread(int(pid))), watched, func(r procmaps.Region) { // nothing can be learnt of one that has exited
		if !r.Executable || r.Path == procmaps.VDSO || !procmaps.IsAnonymous(procmaps.TrimDeleted(r.Path)) {
			return
		}
		for old := range recorded.Overlapping(r.Start, r.End) {
			if old.Image != nil && v.Over(old, max(old.Start, r.Start), now) == nil {
				overFiles = append(overFiles, procmaps.Range{Start: r.Start, End: r.End})
				break
			}
		}
		for _, made := range sought {
			if r.Start <= made.Start && made.Start < r.End {
				stayed = append(stayed, made.Start)
			}
		}
	})
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.made) == 0 {
		return
	}
	var moved space.Space
	if earlier := v.moved.Load(); earlier != nil {
		moved = *earlier
	}
	for _, r := range overFiles {
		moved = moved.With(space.Mapping{Start: r.Start, End: r.End, Since: v.made[0].Since, Copy: new(space.Copy)})
		v.moved.Store(new(moved))
	}
	v.made = slices.DeleteFunc(v.made, func(made space.Mapping) bool {
		return made.Since < now && slices.Contains(sought, made) && !slices.Contains(stayed, made.Start)
	})
	v.dueAt.Store(0)
	if v.looks++; len(v.made) > 0 && v.looks < maxLooks {
		v.dueAt.Store(int64(now + firstPause<<(2*(v.looks-1))))
	}
}
