// Package cgroups names the cgroups of samples. A sample carries the inode number of its cgroup's directory in the
// version 2 hierarchy, and users know it by the path that /proc/PID/cgroup shows.
package cgroups

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"

	"github.com/proffs/proffs/collector/refusal"
)

const (
	// Unknown stands for a cgroup that we cannot see.
	Unknown = "[unknown]"

	maxNames  = 1 << 14
	walkPause = time.Second
)

// Hierarchy is the version 2 hierarchy, as far as it is mounted here.
type Hierarchy struct {
	mount string // "" if there is none
	root  string // the cgroup that is mounted there
}

// Find looks for the hierarchy, which need not be at /sys/fs/cgroup.
func Find() Hierarchy {
	mounts, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup2")) // with no list there is no hierarchy to use
	var best Hierarchy
	for _, m := range mounts {
		// A root that starts with /.. lies outside our cgroup namespace, where paths mean something else.
		if !strings.HasPrefix(m.Root, "/..") && (best.mount == "" || len(m.Root) < len(best.root)) {
			best = Hierarchy{m.Mountpoint, m.Root}
		}
	}
	return best
}

// directory takes a cgroup's path, or that of its directory.
func (h Hierarchy) directory(path string) string {
	if path == h.mount || strings.HasPrefix(path, h.mount+"/") {
		return path
	}
	return filepath.Join(h.mount, strings.TrimPrefix(path, h.root))
}

// Open opens a cgroup's directory.
func (h Hierarchy) Open(path string) (*os.File, error) {
	if h.mount == "" {
		return nil, refusal.New(refusal.Unsupported, "cgroup= needs the version 2 hierarchy; mount one with mount -t cgroup2 none DIR")
	}
	dir, err := os.OpenFile(h.directory(path), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		var paths []string
		h.walk(func(_ uint64, path string) { paths = append(paths, path) })
		hint := refusal.DidYouMean(path, paths)
		if hint == "" {
			hint = "; the line that starts with 0:: in /proc/PID/cgroup gives a process's path"
		}
		return nil, refusal.New(refusal.NotFound, "there is no cgroup %s%s", path, hint)
	}
	return dir, nil
}

// Members lists the processes in a cgroup and below it.
func (h Hierarchy) Members(path string) []int32 {
	var pids []int32
	_ = filepath.WalkDir(h.directory(path), func(dir string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			list, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs")) // one removed meanwhile has no members
			for _, word := range strings.Fields(string(list)) {
				var pid int32
				if _, err := fmt.Sscan(word, &pid); err == nil && pid > 0 {
					pids = append(pids, pid)
				}
			}
		}
		return nil
	})
	return pids
}

func (h Hierarchy) walk(visit func(id uint64, path string)) {
	_ = filepath.WalkDir(h.mount, func(dir string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			if id, ok := inode(dir); ok {
				visit(id, filepath.Join(h.root, strings.TrimPrefix(dir, h.mount)))
			}
		}
		return nil // cgroups come and go during a walk
	})
}

func inode(dir string) (uint64, bool) {
	var stat syscall.Stat_t
	err := syscall.Stat(dir, &stat)
	return stat.Ino, err == nil
}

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
	return &Names{hierarchy: h, paths: map[uint64]string{}, announced: map[uint64]string{}}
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
	path, hasPath := pathOf(pid)
	if n.hierarchy.mount != "" {
		found, _ := inode(n.hierarchy.directory(path))
		hasPath = hasPath && found == id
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
	n.hierarchy.walk(func(id uint64, path string) { n.paths[id] = path })
	return n.paths[id]
}

func pathOf(pid int32) (string, bool) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid)) // a process that has gone is in none
	for line := range strings.Lines(string(text)) {
		if path, found := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "0::"); found {
			return strings.TrimSuffix(path, " (deleted)"), true
		}
	}
	return "", false
}

// Of names the cgroup that a process is in now.
func (*Names) Of(pid int32) string {
	if path, ok := pathOf(pid); ok {
		return path
	}
	return Unknown
}
