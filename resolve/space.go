package resolve

import (
	"slices"
	"sort"
	"strings"

	"github.com/proffs/proffs/jit"
)

// Mapping is an executable mapping, as the kernel reports it. A file has either a BuildID, or a Device and an Inode.
type Mapping struct {
	Start, End, Offset uint64
	Path               string
	BuildID            string
	Device, Inode      uint64
}

const deletedSuffix = " (deleted)"

// holdsNoFile recognises the names that the kernel gives to memory with no file behind it.
func holdsNoFile(path string) bool {
	return !strings.HasPrefix(path, "/") || path == "//anon" || path == "/dev/zero" || path == "/anon_hugepage" ||
		strings.HasPrefix(path, "/SYSV")
}

// isMemfd is true of a file that may be a program or a JIT's buffer. Only its contents tell.
func isMemfd(path string) bool { return strings.HasPrefix(path, "/memfd:") }

type mapping struct {
	start, end, offset uint64
	image              *image // nil for anonymous memory
	since              Time
}

// space is an address space at one moment, sorted by address. It is never changed, so a waiting sample can hold on to it.
type space []mapping

func (s space) find(addr uint64) *mapping {
	low, high := 0, len(s)
	for low < high {
		switch middle := int(uint(low+high) / 2); {
		case addr < s[middle].start:
			high = middle
		case addr >= s[middle].end:
			low = middle + 1
		default:
			return &s[middle]
		}
	}
	return nil
}

// with returns the space after an mmap, which replaces whatever it overlaps.
func (s space) with(m mapping) space {
	first := sort.Search(len(s), func(i int) bool { return s[i].end > m.start })
	after := sort.Search(len(s), func(i int) bool { return s[i].start >= m.end })
	var below, above space
	if first < after && s[first].start < m.start {
		below = space{s[first]}
		below[0].end = m.start
	}
	if first < after && s[after-1].end > m.end {
		above = space{s[after-1]}
		above[0].offset += m.end - above[0].start
		above[0].start = m.end
	}
	return slices.Concat(s[:first], below, space{m}, above, s[after:])
}

func (m *mapping) forJIT() jit.Mapping {
	seen := jit.Mapping{Start: m.start, End: m.end, Offset: m.offset}
	if m.image != nil && (m.image.id.buildID != "" || !isMemfd(m.image.id.path)) {
		seen.Path = m.image.id.path
	}
	return seen
}

func (s space) forJIT() []jit.Mapping {
	maps := make([]jit.Mapping, len(s))
	for i := range s {
		maps[i] = s[i].forJIT()
	}
	return maps
}

// sameAs reports whether two spaces are one value, without comparing their mappings.
func (s space) sameAs(other space) bool {
	return len(s) == len(other) && (len(s) == 0 || &s[0] == &other[0])
}
