// Package space is a process's executable mappings at one moment.
package space

import (
	"slices"
	"sort"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/images"
	"github.com/proffs/proffs/resolve/internal/procmaps"
)

// Mapping is an executable range of addresses.
type Mapping struct {
	Start, End, Offset uint64
	Image              *images.Image // nil for anonymous memory
	Copy               *Copy         // set for anonymous memory that may be a copy of a file's code
	Since              jit.Time
	Claimable          bool // a runtime may have frames of its own in this file
}

// NewMapping finds the image for a mapping that the kernel reported at the given time.
func NewMapping(cache *images.Cache, m procmaps.Mapping, at jit.Time) Mapping {
	mapped := Mapping{Start: m.Start, End: m.End, Offset: m.Offset, Since: at}
	path := procmaps.TrimDeleted(m.Path)
	switch {
	case path == procmaps.VDSO:
		mapped.Image, mapped.Offset = cache.Find(elffile.Identity{FileID: elffile.FileID{Path: path, Compat: m.Start < 1<<32}}), 0
	case !procmaps.IsAnonymous(path):
		file := elffile.FileID{Path: path, Device: m.Device, Inode: m.Inode, Generation: m.Generation, Offset: m.Offset}
		mapped.Image = cache.Find(elffile.Identity{FileID: file, BuildID: m.BuildID, MappedAt: at})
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

// Space is an address space at one moment, sorted by address. It is immutable, so a deferred sample can keep it.
type Space []Mapping

// Find returns the mapping that covers an address, or nil.
func (s Space) Find(addr uint64) *Mapping {
	low, high := 0, len(s)
	for low < high {
		switch middle := int(uint(low+high) / 2); {
		case addr < s[middle].Start:
			high = middle
		case addr >= s[middle].End:
			low = middle + 1
		default:
			return &s[middle]
		}
	}
	return nil
}

// Overlapping returns the mappings that have an address in a range.
func (s Space) Overlapping(start, end uint64) Space {
	first, after := s.bounds(start, end)
	return s[first:after]
}

func (s Space) bounds(start, end uint64) (first, after int) {
	return sort.Search(len(s), func(i int) bool { return s[i].End > start }), sort.Search(len(s), func(i int) bool { return s[i].Start >= end })
}

// HasFileCode reports whether a range overlaps a file's code, or what may be a copy of that.
func (s Space) HasFileCode(start, end uint64) bool {
	return slices.ContainsFunc(s.Overlapping(start, end), func(m Mapping) bool { return m.Image != nil || m.Copy.mayMatch() })
}

// With returns the space after an mmap, which replaces whatever it overlaps.
func (s Space) With(m Mapping) Space {
	first, after := s.bounds(m.Start, m.End)
	var below, above Space
	if first < after && s[first].Start < m.Start {
		below = Space{s[first]}
		below[0].End = m.Start
	}
	if first < after && s[after-1].End > m.End {
		above = Space{s[after-1]}
		above[0].Offset += m.End - above[0].Start
		above[0].Start = m.End
	}
	return slices.Concat(s[:first], below, Space{m}, above, s[after:])
}

// SameAs reports whether two spaces are one value, without comparing their mappings.
func (s Space) SameAs(other Space) bool {
	return len(s) == len(other) && (len(s) == 0 || &s[0] == &other[0])
}

// Reread returns the space that /proc showed, in order of address, to a read that began at the given time. The
// mappings of s that were made since then are newer, and stay.
func (s Space) Reread(cache *images.Cache, listed []procmaps.Mapping, readFrom jit.Time) Space {
	fresh := make(Space, 0, len(listed))
	for _, m := range listed {
		mapped := NewMapping(cache, m, readFrom)
		if mapped.Image == nil { // nothing tells what was there before
			mapped.Copy = new(Copy)
		}
		if len(fresh) > 0 && mapped.Start < fresh[len(fresh)-1].End {
			fresh = fresh.With(mapped) // the file is read in pieces, between which the process goes on
		} else {
			fresh = append(fresh, mapped)
		}
	}
	for _, recorded := range s {
		if recorded.Since >= readFrom {
			fresh = fresh.With(recorded)
		}
	}
	return fresh
}

// ForJIT returns the mappings as runtimes see them.
func (s Space) ForJIT() []jit.Mapping {
	seen := make([]jit.Mapping, len(s))
	for i := range s {
		seen[i] = s[i].ForJIT()
	}
	return seen
}
