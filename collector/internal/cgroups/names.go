package cgroups

import (
	"cmp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/collector/internal/containers"
	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/resolve"
)

const (
	// Unknown stands for a cgroup that we cannot see.
	Unknown = label.Unknown

	maxNames = 1 << 14
	// maxSearches bounds the threads that a blocked cgroup filesystem can hold. Further searches wait their turn.
	maxSearches = 8
	walkPause   = time.Second

	// rootID is the inode number of every hierarchy's root.
	rootID = 1
	// rereadAfter is how long a process's cgroup is believed, where its samples do not tell when it is moved.
	rereadAfter = perf.Time(10 * time.Second)

	// A search waits this long in all, in these steps, for a runtime to write down a container that it is starting.
	settleTime, settleStep = time.Second, 20 * time.Millisecond
	namelessTries          = 5
	// prefetchAfter is when a new cgroup is named without waiting for a sample, which may come only as its container ends.
	prefetchAfter = 300 * time.Millisecond
)

// Names remembers the labels of cgroups, also after their removal. It is for one goroutine at a time, and never blocks.
// Reading /proc/PID/cgroup or the hierarchy waits for the kernel's cgroup locks, which a migration can hold for
// seconds, and a runtime's files may be anywhere, so other goroutines do that.
type Names struct {
	// Membership reads a process's cgroup from /proc. Tests replace it with one that blocks.
	Membership func(pid int32) (path string, found bool, err error)

	hierarchy Hierarchy
	unknown   containers.Labels
	known     map[key]*containers.Labels
	initial   map[uint64]string // the paths at the start; never changed
	announced map[uint64]*announcement
	lookups   map[key]*Lookup
	searches  chan struct{}        // a slot for each that is running
	walk      atomic.Pointer[walk] // the latest
}

// key is a cgroup's id or, where that tells nothing, a process for a while.
type key struct {
	cgroup  uint64
	process store.ProcessKey
	period  perf.Time
}

type announcement struct {
	path       string
	prefetched atomic.Pointer[containers.Labels]
}

// Lookup is the search for one cgroup's labels.
type Lookup struct {
	done   atomic.Bool
	labels containers.Labels
	final  bool // otherwise a later sample may tell more
}

// Apply sets the labels among a sample's, if the search is over, and reports whether it is.
func (l *Lookup) Apply(to *label.Values) (done bool) {
	if done = l.done.Load(); done {
		l.labels.Apply(to)
	}
	return done
}

// NewNames returns the names of a hierarchy. It reads the paths of all that exist, since any may be removed between a
// sample and the reading of that sample.
func NewNames(h Hierarchy) *Names {
	return &Names{
		hierarchy: h, Membership: readMembership, unknown: containers.FromPath(Unknown), initial: h.allPaths(0),
		known: map[key]*containers.Labels{}, announced: map[uint64]*announcement{}, lookups: map[key]*Lookup{},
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
// as it stands only for a cgroup that is gone by its first sample.
func (n *Names) Announce(id uint64, path string) {
	if n.announced[id] != nil { // each counter's tracker tells
		return
	} else if len(n.announced) >= maxNames {
		clear(n.announced)
	}
	a := &announcement{path: path}
	n.announced[id] = a
	time.AfterFunc(prefetchAfter, func() { n.prefetch(id, a) })
}

// prefetch gives way to the searches that samples wait for.
func (n *Names) prefetch(id uint64, a *announcement) {
	select {
	case n.searches <- struct{}{}:
		defer func() { <-n.searches }()
	default:
		return
	}
	if path, found := n.hierarchy.localPath(id, a.path); found {
		if labels, final := containers.Identify(path, n.hierarchy.supervisor(0)); final && labels.Named() {
			a.prefetched.Store(&labels)
		}
	}
}

// Label sets the labels of a sample that a process took in a cgroup. For one that is new they are [unknown], and it
// returns the search.
func (n *Names) Label(to *label.Values, id uint64, p *procs.Process, at perf.Time) *Lookup {
	k := key{cgroup: id}
	if id == rootID && n.hierarchy.lacksUnits {
		k = key{process: p.Key, period: at / rereadAfter}
	}
	if labels := n.known[k]; labels != nil {
		labels.Apply(to)
		return nil
	}
	n.unknown.Apply(to)
	if n.lookups[k] == nil && len(n.lookups) < maxNames {
		n.lookups[k] = n.start(k, p)
	}
	return n.lookups[k]
}

func (n *Names) start(k key, p *procs.Process) *Lookup {
	l, pid, announced := &Lookup{}, p.PID, cmp.Or(n.announced[k.cgroup], &announcement{})
	find := func() (string, bool) { return n.findPath(k.cgroup, pid, announced.path) }
	if k.cgroup == 0 {
		earlier, ancestors := n.known[key{process: k.process, period: k.period - 1}], p.Code.Ancestors
		find = func() (string, bool) { return n.findProcess(pid, earlier, ancestors) }
	}
	go func() {
		defer l.done.Store(true)
		if labels := announced.prefetched.Load(); labels != nil {
			l.labels, l.final = *labels, true
			return
		}
		n.searches <- struct{}{}
		defer func() { <-n.searches }()
		path, final := find()
		l.labels, l.final = n.identify(path, pid)
		l.final = l.final && final
	}()
	return l
}

// identify looks again for a container that has only its id: while one starts, the runc that leads to its files exits.
func (n *Names) identify(path string, pid int32) (containers.Labels, bool) {
	deadline := time.Now().Add(settleTime)
	for try := 1; ; try++ {
		labels, final := containers.Identify(path, n.hierarchy.supervisor(pid))
		if final && (labels.ID == "" || labels.Named() || try >= namelessTries) || time.Now().After(deadline) {
			return labels, final
		}
		time.Sleep(settleStep)
	}
}

// Collect remembers what the finished searches have found.
func (n *Names) Collect() {
	for k, lookup := range n.lookups {
		if !lookup.done.Load() {
			continue
		}
		delete(n.lookups, k)
		if len(n.known) >= maxNames {
			clear(n.known)
		}
		if lookup.final {
			n.known[k] = &lookup.labels
		}
	}
}

// findPath tries the paths at the start, the process's present cgroup, the announced path, and last a walk of the whole hierarchy.
func (n *Names) findPath(id uint64, pid int32, announced string) (path string, final bool) {
	if path, found := n.initial[id]; found {
		return path, true
	}
	path, found, err := n.Membership(pid)
	mounted := n.hierarchy.mount != ""
	switch {
	case foreign.Passing(err):
	case found && (!mounted || n.hierarchy.ID(path) == id):
		return path, true
	case announced != "":
		path, _ = n.hierarchy.localPath(id, announced)
		return path, true
	case mounted:
		all, fresh := n.recentWalk(id)
		return cmp.Or(all[id], Unknown), fresh || all[id] != ""
	}
	return Unknown, false
}

// findProcess returns the cgroup of a process. One that has gone has most likely stayed where it was before, or where
// it was born, unless systemd started it.
func (n *Names) findProcess(pid int32, earlier *containers.Labels, ancestors resolve.Ancestors) (path string, final bool) {
	path, found, err := n.Membership(pid)
	switch {
	case found:
		return path, true
	case foreign.Passing(err):
		return Unknown, false
	case earlier != nil:
		return earlier.Cgroup, true
	}
	for _, ancestor := range ancestors {
		if path, found, _ := n.Membership(int32(ancestor)); strings.HasSuffix(path, "/init.scope") {
			break
		} else if found {
			return path, true
		}
	}
	return Unknown, true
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
