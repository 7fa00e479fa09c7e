package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"

	"github.com/proffs/proffs/testdata/need"
)

// newMemoryCgroup returns a cgroup of either version, and the file of its hard limit.
func newMemoryCgroup(t *testing.T) (_ testCgroup, limitFile string) {
	t.Helper()
	mounts, err := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) {
		return m.FSType != "cgroup" || !slices.Contains(strings.Split(m.VFSOptions, ","), "memory"), false
	})
	Must(t, err)
	if need.Root(t); len(mounts) > 0 {
		g := testCgroup{mounts[0].Root, mounts[0].Mountpoint, t}.child(filepath.Base(OpenDir(t)))
		return g, g.dir + "/memory.limit_in_bytes"
	}
	g := newCgroup(t)
	_, err = os.Stat(g.dir + "/memory.max")
	need.That(t, err == nil, "the memory controller of cgroups")
	return g, g.dir + "/memory.max"
}

func TestTheDaemonKeepsWithinItsCgroup(t *testing.T) {
	t.Parallel()
	g, limitFile := newMemoryCgroup(t)
	m := MountOn(t, StartChild(t, exec.Command("sleep", "infinity")).PID)
	g.adopt(m.Daemon.cmd.Process.Pid)
	for _, step := range []struct{ limit, setting, bytes string }{
		{"1280M", "2G", "1073741824"}, {"1280M", "512M", "536870912"}, {"2560M", "2G", "2147483648"},
	} {
		Must(t, os.WriteFile(limitFile, []byte(step.limit), 0))
		m.Ctl("set memory=%s", step.setting)
		if status := m.Read("status"); !strings.Contains(status, "\nmemory_limit_bytes "+step.bytes+"\n") || !strings.Contains(m.Read("ctl"), " memory="+step.setting+" ") {
			t.Errorf("with memory=%s in a cgroup of %s:\n%s%s", step.setting, step.limit, m.Read("ctl"), status)
		}
	}
	Eventually(t, "the log has the cause", func() bool { return strings.Contains(m.Read("log"), "MemoryMax= or the container's limit to 2560M") })
}
