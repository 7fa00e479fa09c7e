// Package running keeps the sums that queries have made over a log of rows, so that the next query adds only the rows
// that have come since.
package running

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
)

// maxSums is enough for a few tables of a few views that are read in turn.
const maxSums = 32

// Sum is what a query has made of some rows. Its type tells it from other queries' sums. It never changes once kept.
type Sum interface{ Bytes() int }

// Selection says which rows count, and how their frames are shown.
type Selection struct {
	// Tasks has the filters' verdict on each task, or is nil if there are no filters. A sum is found by these verdicts and
	// not by the filters, so a process that changes its name or its owner cannot leave its samples in the wrong one.
	Tasks []byte
	// TaskCount can grow with no new row, as folding gives rows tasks of its own.
	TaskCount          int
	Inline, HideKernel bool
}

// extends reports whether s treats the rows of an earlier selection as that did. They have none of the newer tasks.
func (s Selection) extends(earlier Selection) bool {
	return s.Inline == earlier.Inline && s.HideKernel == earlier.HideKernel && s.TaskCount >= earlier.TaskCount &&
		(s.Tasks == nil) == (earlier.Tasks == nil) && bytes.HasPrefix(s.Tasks, earlier.Tasks)
}

// Sums is the sums over one log. It is safe for concurrent use, and its zero value is empty.
type Sums struct {
	mu      sync.Mutex // guards entries
	entries []entry    // the latest last
	bytes   atomic.Int64
}

type entry struct {
	Selection
	sum  Sum
	rows int // from the start of the log
}

func (e entry) bytes() int { return e.sum.Bytes() + len(e.Tasks) }

// Find returns a sum of a selection that has no row beyond the first so many, and how many it has.
func Find[S Sum](in *Sums, of Selection, within int) (sum S, rows int, found bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, e := range slices.Backward(in.entries) {
		if sum, ok := e.sum.(S); ok && e.rows <= within && of.extends(e.Selection) {
			return sum, e.rows, true
		}
	}
	return sum, 0, false
}

// Keep adds the sum of a selection's first rows, in the place of one that has fewer. The oldest sums go, so that all
// take at most limit bytes.
func Keep[S Sum](in *Sums, of Selection, rows int, sum S, limit int) {
	kept := entry{of, sum, rows}
	if kept.bytes() > limit {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.entries = append(slices.DeleteFunc(in.entries, func(e entry) bool {
		_, ok := e.sum.(S)
		return ok && e.rows <= rows && of.extends(e.Selection)
	}), kept)
	first, total := len(in.entries), 0
	for ; first > max(len(in.entries)-maxSums, 0) && total+in.entries[first-1].bytes() <= limit; first-- {
		total += in.entries[first-1].bytes()
	}
	in.entries = slices.Delete(in.entries, 0, first)
	in.bytes.Store(int64(total))
}

// Bytes returns the memory held. It never waits, and is 0 for nil.
func (s *Sums) Bytes() int {
	if s == nil {
		return 0
	}
	return int(s.bytes.Load())
}
