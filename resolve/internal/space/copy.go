package space

import (
	"sync"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/procmaps"
)

// Copy is what is known of anonymous memory that may hold a copy of a file's code. A fork shares it, as it does the
// pages. Package textcopy fills it in.
type Copy struct {
	sync.Mutex // guards the rest, and is not held over any I/O

	Around   *Surroundings // set if they were seen while another copy's were looked for
	Compared bool
	Of       *Original // nil unless the bytes were seen to match
	// ReplacedIn is a process that has mapped something else here since. Its memory can no longer tell what this was.
	ReplacedIn jit.PID
}

// Surroundings is what /proc showed of anonymous memory. It is immutable.
type Surroundings struct {
	Files    []procmaps.Mapping // the nearest on each side, since a file's other segments lie around its code
	Writable bool               // any of the memory
}

// Original is the part of a file that anonymous memory is a copy of.
type Original struct {
	Mapping        // as if the file were mapped there
	Via     uint64 // an address at which the file is still mapped
	// Pages is set for memory that can be written, and so may stop matching with no record of that.
	Pages []Page
}

// Page is one page of a copy.
type Page struct {
	Hash       uint64 // of the file's bytes
	ComparedAt jit.Time
	Differs    bool
}

func (c *Copy) mayMatch() bool {
	if c == nil {
		return false
	}
	c.Lock()
	defer c.Unlock()
	return !c.Compared || c.Of != nil
}

// NoteReplaced tells the copies that lie wholly within a process's new mapping.
func (s Space) NoteReplaced(m Mapping, pid jit.PID) {
	for old := range s.Overlapping(m.Start, m.End) {
		if old.Copy != nil && m.Start <= old.Start && old.End <= m.End {
			old.Copy.Lock()
			old.Copy.ReplacedIn = pid
			old.Copy.Unlock()
		}
	}
}
