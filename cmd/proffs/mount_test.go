package main

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// busyShell is a command that burns some CPU time in one process.
const busyShell = "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done"

func TestSamplesOutliveTheDaemon(t *testing.T) {
	t.Parallel()
	child := StartChild(t, exec.Command("sh", "-c", "while :; do :; done"))
	m := MountOn(t, child.PID)
	Eventually(t, "there are samples", func() bool { return m.Int("samples") > 20 })
	m.Ctl("stop")
	samples := m.Int("samples")
	if got := m.Status("status")["pid"]; got != strconv.Itoa(m.Daemon.PID) {
		t.Errorf("status has pid %s, want %d", got, m.Daemon.PID)
	}
	m.Remount()
	if got := m.Int("sessions/previous/samples"); got != samples {
		t.Errorf("previous has %d samples, want %d", got, samples)
	}
	if processes := m.Rows("sessions/previous/processes"); Share(processes, "sh") != 100 {
		t.Errorf("want only sh in:\n%v", processes)
	}
}

func TestWholeMachineIsTheDefault(t *testing.T) {
	t.Parallel()
	if !InOwnNamespace(t) {
		return
	}
	m := MountOn(t)
	StartChild(t, exec.Command("sh", "-c", busyShell)).Wait()
	if programs := m.Rows("programs"); Share(programs, "sh") == 0 {
		t.Errorf("no sh in:\n%v", programs)
	}
}

func TestRunCoversOnlyItsCommand(t *testing.T) {
	t.Parallel()
	for _, uid := range []int{0, 54321} {
		live := RunRows(t, uid, "--report", "programs", "--", "sh", "-c", busyShell)
		saved := RunSaved(t, uid, "--", "sh", "-c", busyShell).Rows("programs")
		if Share(live, "sh") != 100 || Share(saved, "sh") != 100 {
			t.Errorf("uid %d: want only sh in:\n%v\nand in:\n%v", uid, live, saved)
		}
	}
}

func TestMountSaysWhenItHidesFiles(t *testing.T) {
	t.Parallel()
	said := ShellInNamespace(t, `
		mkdir work && echo kept > work/notes
		proffs mount --paused --session-dir sessions empty 2>&1
		proffs mount --paused --session-dir sessions work 2>&1
		umount empty work
		cat work/notes`)
	if lines := strings.Split(said, "\n"); len(lines) != 3 || !strings.Contains(lines[0], `/work is not empty; "notes"`) || lines[1] != "kept" {
		t.Errorf("got:\n%s", said)
	}
}
