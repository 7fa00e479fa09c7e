package cgroups

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/internal/containers"
	"github.com/proffs/proffs/collector/internal/procs"
)

// membership is /proc/PID/cgroup. Each path is "" if that hierarchy is not in use.
type membership struct {
	perfEvent string // version 1's hierarchy of that controller
	systemd   string // version 1's name=systemd
	unified   string
}

func parseMembership(text string) (m membership) {
	for line := range strings.Lines(text) {
		number, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		controllers, path, _ := strings.Cut(strings.TrimSuffix(rest, " (deleted)"), ":")
		switch {
		case number == "0":
			m.unified = path
		case controllers == "name=systemd":
			m.systemd = path
		case slices.Contains(strings.Split(controllers, ","), perfController):
			m.perfEvent = path
		}
	}
	return m
}

// hasUnits reports whether samples carry the cgroups of systemd's units. In version 1 systemd leaves perf_event alone,
// so that only containers have a cgroup there, and all else is in its root.
func (m membership) hasUnits() bool { return m.perfEvent == "" && (m.unified != "" || m.systemd == "") }

// path is the cgroup by which users know the process.
func (m membership) path() string {
	switch {
	case m.hasUnits():
		return m.unified
	case len(m.perfEvent) > len("/"):
		return m.perfEvent
	}
	return cmp.Or(m.systemd, m.unified, m.perfEvent)
}

func readMembership(pid int32) (path string, found bool, err error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid)) // a process that has gone is in none
	path = parseMembership(string(text)).path()
	return path, path != "", err
}

// PathOf names the cgroup that a process is in now. It may block.
func PathOf(pid int32) string {
	path, _, _ := readMembership(pid)
	return cmp.Or(path, Unknown)
}

// Identify returns the labels of the cgroup that a process was found in. It may block.
func Identify(path string, pid int32) containers.Labels {
	labels, _ := containers.Identify(path, func(string) int32 { return supervisorOf(pid) })
	return labels
}

// supervisor implements containers.Supervisor. It starts from the given process, and if that has gone from the cgroup's others.
func (h Hierarchy) supervisor(pid int32) containers.Supervisor {
	const tries = 3
	return func(cgroup string) int32 {
		if found := supervisorOf(pid); found != 0 {
			return found
		}
		members := h.Members(cgroup)
		for _, member := range members[:min(len(members), tries)] {
			if found := supervisorOf(member); found != 0 {
				return found
			}
		}
		return 0
	}
}

// supervisorOf returns the nearest ancestor of a container's process that is in no container, or 0.
func supervisorOf(pid int32) int32 {
	const maxDepth = 64
	for depth := range maxDepth {
		path, found, _ := readMembership(pid)
		if !found {
			break
		} else if containers.FromPath(path).ID == "" {
			if depth == 0 {
				break
			}
			return pid
		}
		process, _ := procs.Describe(pid)
		pid = process.Parent
	}
	return 0
}
