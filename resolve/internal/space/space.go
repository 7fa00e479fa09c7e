// Package space is a process's executable mappings at one moment.
package space

import (
	"iter"
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/images"
	"github.com/proffs/proffs/resolve/internal/procmaps"
)

// Mapping is an executable range of addresses.
type Mapping struct {
	Start, End, Offset uint64
	Image              *images.Mapped // nil for anonymous memory
	Copy               *Copy          // set for anonymous memory that may be a copy of a file's code
	Since              jit.Time
	Claimable          bool // a runtime may have frames of its own in this file

	serial uint64 // larger than that of any mapping that was added to a space before
}

var lastSerial atomic.Uint64

// numbered returns the copy of a mapping that goes into a space.
func numbered(m Mapping) *Mapping {
	m.serial = lastSerial.Add(1)
	return &m
}

// NewMapping finds the image for a mapping that the kernel reported at the given time.
func NewMapping(cache *images.Cache, m procmaps.Mapping, at jit.Time) Mapping {
	mapped := Mapping{Start: m.Start, End: m.End, Offset: m.Offset, Since: at}
	path := procmaps.TrimDeleted(m.Path)
	switch {
	case path == procmaps.VDSO:
		mapped.Image, mapped.Offset = cache.Map(elffile.Identity{FileID: elffile.FileID{Path: path, Compat: m.Start < 1<<32}}), 0
	case !procmaps.IsAnonymous(path):
		file := elffile.FileID{Path: path, Device: m.Device, Inode: m.Inode, Generation: m.Generation, Offset: m.Offset}
		mapped.Image = cache.Map(elffile.Identity{FileID: file, BuildID: m.BuildID, MappedAt: at})
		mapped.Claimable = jit.MayClaim(mapped.ForJIT())
	}
	return mapped
}

// ForJIT returns the mapping as runtimes see it.
func (m *Mapping) ForJIT() jit.Mapping {
	seen := jit.Mapping{Start: m.Start, End: m.End, Offset: m.Offset}
	if m.Image != nil && !m.Image.MayBeGenerated() {
		seen.Path = m.Image.Path()
	}
	return seen
}

// Space is an address space at one moment. It is immutable, so a deferred sample or a fork can keep it. A lookup or an
// mmap takes time in the logarithm of its size. The zero value has nothing mapped. It implements jit.Mappings.
type Space struct{ root *node }

// Find returns the mapping that covers an address, or nil.
func (s Space) Find(addr uint64) *Mapping {
	for n := s.root; n != nil; {
		switch {
		case addr < n.Start:
			n = n.left
		case addr >= n.End:
			n = n.right
		default:
			return n.Mapping
		}
	}
	return nil
}

// Overlapping yields the mappings that have an address in a range, in order.
func (s Space) Overlapping(start, end uint64) iter.Seq[*Mapping] {
	return func(yield func(*Mapping) bool) { s.root.visit(start, end, 0, yield) }
}

// All yields the mappings in order of address.
func (s Space) All() iter.Seq[*Mapping] { return s.Overlapping(0, math.MaxUint64) }

// End is that of the highest mapping, or 0.
func (s Space) End() (end uint64) {
	for n := s.root; n != nil; n = n.right {
		end = n.End
	}
	return end
}

// Bytes estimates its memory, without that of the images that samples have needed.
func (s Space) Bytes() int {
	if s.root == nil {
		return 0
	}
	return int(s.root.size)*int(unsafe.Sizeof(node{})+unsafe.Sizeof(Mapping{})) + int(s.root.files)*int(unsafe.Sizeof(images.Mapped{}))
}

// HasFileCode reports whether a range overlaps a file's code, or what may be a copy of that.
func (s Space) HasFileCode(start, end uint64) bool {
	for m := range s.Overlapping(start, end) {
		if m.Image != nil || m.Copy.mayMatch() {
			return true
		}
	}
	return false
}

// With returns the space after an mmap, which replaces whatever it overlaps.
func (s Space) With(m Mapping) Space {
	e := s.Edit()
	e.Map(m)
	return e.Freeze()
}

// Reread returns the space that /proc showed, in order of address, to a read that began at the given time. The
// mappings of s that were made since then are newer, and stay.
func (s Space) Reread(cache *images.Cache, listed []procmaps.Mapping, readFrom jit.Time) Space {
	sorted := make([]*Mapping, 0, len(listed))
	var later []Mapping
	for _, m := range listed {
		mapped := NewMapping(cache, m, readFrom)
		if mapped.Image == nil { // nothing tells what was there before
			mapped.Copy = new(Copy)
		}
		if len(sorted) > 0 && mapped.Start < sorted[len(sorted)-1].End {
			later = append(later, mapped) // the file is read in pieces, between which the process goes on
		} else {
			sorted = append(sorted, numbered(mapped))
		}
	}
	for recorded := range s.All() {
		if recorded.Since >= readFrom {
			later = append(later, *recorded)
		}
	}
	fresh := Editor{Space: Space{treeOf(sorted)}}
	for _, m := range later {
		fresh.Map(m)
	}
	return fresh.Freeze()
}

// At implements jit.Mappings.
func (s Space) At(address uint64) (jit.Mapping, bool) {
	if m := s.Find(address); m != nil {
		return m.ForJIT(), true
	}
	return jit.Mapping{}, false
}

// AddedSince implements jit.Mappings.
func (s Space) AddedSince(earlier jit.Mappings) iter.Seq[jit.Mapping] {
	before, _ := earlier.(Space)
	return func(yield func(jit.Mapping) bool) {
		s.root.visit(0, math.MaxUint64, before.root.newestSerial(), func(m *Mapping) bool { return yield(m.ForJIT()) })
	}
}
