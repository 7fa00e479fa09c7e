package cgroups

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/proffs/proffs/jit/foreign"
)

const (
	// Unknown stands for a cgroup that we cannot see.
	Unknown = "[unknown]"

	maxNames  = 1 << 14
	walkPause = time.Second
)

// Names remembers the paths of cgroups, also after their removal. It is for one goroutine at a time. It reads only the
// kernel's memory, so it does not wait for a disk.
type Names struct {
	hierarchy Hierarchy
	paths     map[uint64]string
	announced map[uint64]string
	walkedAt  time.Time
}

// NewNames returns the names of a hierarchy.
func NewNames(h Hierarchy) *Names {
	n := &Names{hierarchy: h, paths: map[uint64]string{}, announced: map[uint64]string{}}
	n.learnAll() // now, since any may be removed between a sample and its reading
	return n
}

func (n *Names) learnAll() {
	n.hierarchy.walk(func(id uint64, path string) {
		if len(n.paths) < maxNames/2 || n.paths[id] == Unknown {
			n.paths[id] = path
		}
	})
}

// Announce records the kernel's word of a new cgroup. That path is from the machine's root, not from our namespace's,
// so it serves only for a cgroup that is gone by its first sample.
func (n *Names) Announce(id uint64, path string) {
	if len(n.announced) >= maxNames {
		clear(n.announced)
	}
	n.announced[id] = path
}

// Path names the cgroup of a sample of a process.
func (n *Names) Path(id uint64, pid int32) string {
	if path, known := n.paths[id]; known {
		return path
	}
	if len(n.paths) >= maxNames {
		clear(n.paths)
	}
	path, hasPath, err := pathOf(pid)
	if foreign.Passing(err) { // a later sample may tell
		return Unknown
	}
	if n.hierarchy.mount != "" {
		hasPath = hasPath && n.hierarchy.ID(path) == id
	}
	if !hasPath {
		path, hasPath = n.announced[id]
	}
	if hasPath {
		n.paths[id] = path
		return path
	}
	if n.hierarchy.mount == "" || time.Since(n.walkedAt) < walkPause {
		return Unknown
	}
	n.walkedAt, n.paths[id] = time.Now(), Unknown
	n.learnAll()
	return n.paths[id]
}

func pathOf(pid int32) (path string, found bool, err error) {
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

// Of names the cgroup that a process is in now.
func (*Names) Of(pid int32) string {
	if path, ok, _ := pathOf(pid); ok {
		return path
	}
	return Unknown
}
