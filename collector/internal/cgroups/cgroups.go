// Package cgroups names the cgroups of samples. A sample carries the inode number of its cgroup's directory in the
// version 2 hierarchy, and users know it by the path that /proc/PID/cgroup shows.
package cgroups

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"

	"github.com/proffs/proffs/collector/refusal"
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

// directory takes a cgroup's path, or that of its directory. It returns "" for one that is not mounted here.
func (h Hierarchy) directory(path string) string {
	if h.mount == "" {
		return ""
	}
	for _, top := range []string{h.mount, h.root} {
		// Only a path outside our cgroup namespace has .. in it, and cleaning that would name another cgroup.
		if below, err := filepath.Rel(top, path); err == nil && filepath.IsLocal(below) && !strings.Contains(path+"/", "/../") {
			return filepath.Join(h.mount, below)
		}
	}
	return ""
}

// Open opens a cgroup's directory.
func (h Hierarchy) Open(path string) (*os.File, error) {
	if h.mount == "" {
		return nil, refusal.New(refusal.Unsupported,
			"cgroup= needs the version 2 hierarchy; run mount -t cgroup2 none DIR, and then mount proffs again")
	}
	dir, err := os.OpenFile(h.directory(path), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrPermission) {
		return nil, refusal.New(refusal.Denied, "this user may not read the cgroup %s; run proffs as root", path)
	}
	if err != nil {
		return nil, refusal.New(refusal.NotFound, "there is no cgroup %s%s", path, h.advice(path))
	}
	return dir, nil
}

func (h Hierarchy) advice(path string) string {
	var paths, sameName []string
	h.walk(func(_ uint64, known string) {
		paths = append(paths, known)
		if filepath.Base(known) == filepath.Base(path) {
			sameName = append(sameName, known)
		}
	})
	if len(sameName) == 1 {
		return "; did you mean " + sameName[0] + "?"
	}
	return cmp.Or(refusal.DidYouMean(path, paths), "; the line that starts with 0:: in /proc/PID/cgroup gives a process's path")
}

// ID returns the number of the cgroup that has a path now, or 0 if none has.
func (h Hierarchy) ID(path string) uint64 {
	id, _ := inode(h.directory(path))
	return id
}

// IsThreaded reports whether a cgroup holds single threads rather than processes.
func (h Hierarchy) IsThreaded(path string) bool {
	kind, err := os.ReadFile(h.directory(path) + "/cgroup.type") // the root has none
	return err == nil && string(kind) == "threaded\n"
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
