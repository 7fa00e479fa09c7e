// Package cgroups names the cgroups of samples. A sample carries the inode number of its cgroup's directory in the
// hierarchy that has the controller perf_event: version 2, unless a version 1 mount has taken it. Users know it by the
// path that /proc/PID/cgroup shows, and by the container and the unit that package containers finds from that.
package cgroups

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"

	"github.com/proffs/proffs/collector/refusal"
)

const perfController = "perf_event"

// Hierarchy is the one that has the controller perf_event, as far as it is mounted here.
type Hierarchy struct {
	mount string // "" if there is none
	root  string // the cgroup that is mounted there

	version1   bool
	lacksUnits bool // systemd's are in another
}

// Find looks for the hierarchy, which need not be at /sys/fs/cgroup.
func Find() Hierarchy {
	text, _ := os.ReadFile("/proc/self/cgroup") // a kernel without cgroups has none
	own := parseMembership(string(text))
	controller := ""
	if own.perfEvent != "" {
		controller = perfController
	}
	h := mounted(controller)
	h.version1, h.lacksUnits = own.perfEvent != "", !own.hasUnits()
	return h
}

// mounted returns the version 1 hierarchy of a controller, or for "" version 2.
func mounted(controller string) Hierarchy {
	mounts, _ := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) { // with no list there is no hierarchy to use
		if controller == "" {
			return m.FSType != "cgroup2", false
		}
		return m.FSType != "cgroup" || !slices.Contains(strings.Split(m.VFSOptions, ","), controller), false
	})
	var best Hierarchy
	for _, m := range mounts {
		// A root that starts with /.. lies outside our cgroup namespace, where paths mean something else.
		if !strings.HasPrefix(m.Root, "/..") && (best.mount == "" || len(m.Root) <= len(best.root)) {
			best = Hierarchy{mount: m.Mountpoint, root: m.Root}
		}
	}
	return best
}

// IsVersion1 reports whether this is a version 1 hierarchy, whose ids BPF programs do not see.
func (h Hierarchy) IsVersion1() bool { return h.version1 }

func (h Hierarchy) notMounted() error {
	kind := "cgroup2"
	if h.version1 {
		kind = "cgroup -o perf_event"
	}
	return refusal.New(refusal.Unsupported, "the cgroups are not mounted here; run mount -t %s none DIR, and then mount proffs again", kind)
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
		return nil, h.notMounted()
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
	line := "the line that starts with 0:: in /proc/PID/cgroup gives a process's path"
	if h.version1 {
		line = "with cgroup version 1 it must be one of perf_event in /proc/PID/cgroup; for a unit use service="
	}
	return cmp.Or(refusal.DidYouMean(path, paths), "; "+line)
}

// ID returns the number of the cgroup that has a path now, or 0 if none has.
func (h Hierarchy) ID(path string) uint64 {
	id, _ := inode(h.directory(path))
	return id
}

// localPath takes a cgroup's path from the machine's root, and returns its path in our namespace, which is an end of
// that. If the cgroup is not found, the path comes back as it is.
func (h Hierarchy) localPath(id uint64, whole string) (path string, found bool) {
	for i := range len(whole) {
		if whole[i] == '/' && h.ID(whole[i:]) == id {
			return whole[i:], true
		}
	}
	return whole, false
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
