package cgroups

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/jit/foreign"
)

const (
	// Unknown stands for a cgroup that we cannot see.
	Unknown = label.Unknown

	maxNames = 1 << 14
	// maxSearches bounds the threads that a blocked cgroup filesystem can hold. Further searches wait their turn.
	maxSearches = 8
	walkPause   = time.Second
)

// Names remembers the paths of cgroups, also after their removal. It is for one goroutine at a time, and never blocks.
// Reading /proc/PID/cgroup or the hierarchy waits for the kernel's cgroup locks, which a migration can hold for
// seconds, so other goroutines do that.
type Names struct {
	// Membership reads a process's cgroup from /proc. Tests replace it with one that blocks.
	Membership func(pid int32) (path string, found bool, err error)

	hierarchy Hierarchy
	paths     map[uint64]string
	announced map[uint64]string
	lookups   map[uint64]*Lookup
	searches  chan struct{}        // a slot for each that is running
	walk      atomic.Pointer[walk] // the latest
}

// Lookup is the search for one cgroup's path.
type Lookup struct {
	done atomic.Bool
	path string
	// learned is the paths to remember. It lacks this one if a later sample may tell more.
	learned map[uint64]string
}

// Path returns the result, or Unknown and false while the search goes on.
func (l *Lookup) Path() (path string, done bool) {
	if !l.done.Load() {
		return Unknown, false
	}
	return l.path, true
}

// NewNames returns the names of a hierarchy. It reads all that exist, since any may be removed between a sample and
// the reading of that sample.
func NewNames(h Hierarchy) *Names {
	return &Names{
		hierarchy: h, Membership: readMembership,
		paths: h.allPaths(0), announced: map[uint64]string{}, lookups: map[uint64]*Lookup{},
		searches: make(chan struct{}, maxSearches),
	}
}

// allPaths returns as many paths as are worth keeping, with the wanted one among them if it exists.
func (h Hierarchy) allPaths(wanted uint64) map[uint64]string {
	paths := map[uint64]string{}
	h.walk(func(id uint64, path string) {
		if len(paths) < maxNames/2 || id == wanted {
			paths[id] = path
		}
	})
	return paths
}

// Announce records a PERF_RECORD_CGROUP. Its path is from the machine's root, not from our namespace's, so it is used
// only for a cgroup that is gone by its first sample.
func (n *Names) Announce(id uint64, path string) {
	if len(n.announced) >= maxNames {
		clear(n.announced)
	}
	n.announced[id] = path
}

// Path names the cgroup of a sample of a process. For one that is new, it returns the search instead.
func (n *Names) Path(id uint64, pid int32) (string, *Lookup) {
	if path, known := n.paths[id]; known {
		return path, nil
	}
	lookup := n.lookups[id]
	if lookup == nil && len(n.lookups) < maxNames {
		lookup = &Lookup{}
		n.lookups[id] = lookup
		go n.search(lookup, id, pid, n.announced[id])
	}
	return Unknown, lookup
}

// Collect remembers what the finished searches have found.
func (n *Names) Collect() {
	for id, lookup := range n.lookups {
		if !lookup.done.Load() {
			continue
		}
		delete(n.lookups, id)
		if len(n.paths) >= maxNames {
			clear(n.paths)
		}
		for other, path := range lookup.learned {
			if other == id || len(n.paths) < maxNames/2 {
				n.paths[other] = path
			}
		}
		lookup.learned = nil
	}
}

// search tries the process's present cgroup, then the announced path, and last a walk of the whole hierarchy.
func (n *Names) search(l *Lookup, id uint64, pid int32, announced string) {
	defer l.done.Store(true)
	n.searches <- struct{}{}
	defer func() { <-n.searches }()
	l.path = Unknown
	path, found, err := n.Membership(pid)
	mounted := n.hierarchy.mount != ""
	switch {
	case foreign.Passing(err):
		return
	case found && (!mounted || n.hierarchy.ID(path) == id):
		l.learned = map[uint64]string{id: path}
	case announced != "":
		l.learned = map[uint64]string{id: announced}
	case mounted:
		all, fresh := n.recentWalk(id)
		if l.path = cmp.Or(all[id], Unknown); fresh {
			l.learned = maps.Clone(all)
			l.learned[id] = l.path
		}
		return
	default:
		return
	}
	l.path = l.learned[id]
}

// walk is one reading of the whole hierarchy, which the searches of the next walkPause share.
type walk struct {
	began time.Time
	paths func() map[uint64]string
}

// recentWalk returns the paths of the latest walk, and whether that began within this call.
func (n *Names) recentWalk(wanted uint64) (paths map[uint64]string, fresh bool) {
	if last := n.walk.Load(); last == nil || time.Since(last.began) >= walkPause {
		fresh = n.walk.CompareAndSwap(last, &walk{time.Now(), sync.OnceValue(func() map[uint64]string { return n.hierarchy.allPaths(wanted) })})
	}
	return n.walk.Load().paths(), fresh
}

func readMembership(pid int32) (path string, found bool, err error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid)) // a process that has gone is in none
	path, found = parseMembership(string(text))
	return path, found, err
}

func parseMembership(text string) (string, bool) {
	for line := range strings.Lines(text) {
		if path, found := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "0::"); found {
			return strings.TrimSuffix(path, " (deleted)"), true
		}
	}
	return "", false
}

// Of names the cgroup that a process is in now. It may block.
func Of(pid int32) string {
	if path, ok, _ := readMembership(pid); ok {
		return path
	}
	return Unknown
}
