package textcopy

import (
	"slices"
	"sort"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/procmaps"
	"github.com/proffs/proffs/resolve/internal/space"
)

// surroundings returns those of a mapping. A process may have thousands that await them, so one reading of /proc serves for
// all. Each takes its answer once, so that a comparison that is tried again has a fresh one.
func surroundings(pid, thread jit.PID, in space.Space, anon *space.Mapping) (*space.Surroundings, error) {
	anon.Copy.Lock()
	around := anon.Copy.Around
	anon.Copy.Around = nil
	anon.Copy.Unlock()
	if around != nil {
		return around, nil
	}
	l, err := readLayout(thread, in)
	if err != nil {
		return nil, err
	}
	if !l.hasCopy { // it may have run another program since, and its forks share the copies
		return l.around(anon), nil
	}
	for m := range in.All() {
		if c := m.Copy; c != nil && c != anon.Copy {
			c.Lock()
			if !c.Compared && c.ReplacedIn != pid {
				c.Around = l.around(m)
			}
			c.Unlock()
		}
	}
	return l.around(anon), nil
}

// layout is a process's mappings of any kind, in order of address.
type layout struct {
	files    []procmaps.Mapping
	readOnly []procmaps.Range // with neighbours joined
	hasCopy  bool             // some memory that may be a copy is still there
	made     map[gap]*space.Surroundings
}

// gap is the mappings that have the same surroundings.
type gap struct {
	filesBelow int
	writable   bool
}

func readLayout(pid jit.PID, in space.Space) (*layout, error) {
	l := &layout{made: map[gap]*space.Surroundings{}}
	err := procmaps.Scan(pid, func(r procmaps.Region) {
		switch last := len(l.readOnly) - 1; {
		case r.Writable:
		case last >= 0 && l.readOnly[last].End == r.Start:
			l.readOnly[last].End = r.End
		default:
			l.readOnly = append(l.readOnly, procmaps.Range{Start: r.Start, End: r.End})
		}
		if !procmaps.IsAnonymous(procmaps.TrimDeleted(r.Path)) {
			l.files = append(l.files, r.Mapping)
		} else if !l.hasCopy {
			for m := range in.Overlapping(r.Start, r.End) {
				l.hasCopy = l.hasCopy || m.Copy != nil
			}
		}
	})
	if err == nil && len(l.readOnly)+len(l.files) == 0 {
		err = errExited
	}
	return l, err
}

// around counts memory that is gone as writable, since a fork may still have it.
func (l *layout) around(m *space.Mapping) *space.Surroundings {
	next := sort.Search(len(l.readOnly), func(i int) bool { return l.readOnly[i].End >= m.End })
	g := gap{
		filesBelow: sort.Search(len(l.files), func(i int) bool { return l.files[i].Start >= m.Start }),
		writable:   next == len(l.readOnly) || l.readOnly[next].Start > m.Start,
	}
	if l.made[g] == nil {
		nearest := l.files[max(g.filesBelow-1, 0):min(g.filesBelow+1, len(l.files))]
		l.made[g] = &space.Surroundings{Files: slices.Clone(nearest), Writable: g.writable}
	}
	return l.made[g]
}
