package main

// The faults_ tests break something under a running daemon. Afterwards ctl must answer, counts must be right or marked
// lost, and nothing may be left behind.

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// profiledShell is a shell that is profiled from the start, and is given commands later.
type profiledShell struct {
	held
	commands int
}

func startProfiledShell(t *testing.T) *profiledShell {
	return &profiledShell{held: hold(t, "bash", "-ec", `echo ready; while read -r line; do eval "$line"; done`)}
}

// run waits for a command, formatted as by Printf, which must succeed.
func (s *profiledShell) run(format string, args ...any) {
	s.t.Helper()
	s.commands++
	done := fmt.Sprintf("done %d.", s.commands)
	_, err := io.WriteString(s.input, fmt.Sprintf(format, args...)+"; echo "+done+"\n")
	Must(s.t, err)
	s.AwaitOutput(done)
}

// countProcEntries counts the daemon's threads ("task") or descriptors ("fd").
func countProcEntries(t *testing.T, m *Mount, what string) int {
	t.Helper()
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/%s", m.Daemon.PID, what))
	Must(t, err)
	return len(entries)
}

// wantHealthy checks that commands run, that the tables add up, and that no more descriptors are open than before.
func wantHealthy(t *testing.T, m *Mount, descriptorsBefore int) {
	t.Helper()
	m.Ctl("stop")
	for _, table := range []string{"methods", "processes", "images"} {
		var sum int64
		for _, row := range m.Rows(table).Rows {
			sum += row.Samples
		}
		if samples := m.Int("samples"); sum != samples {
			t.Errorf("%s adds up to %d of %d samples", table, sum, samples)
		}
	}
	m.Ctl("start")
	for start := time.Now(); countProcEntries(t, m, "fd") > descriptorsBefore; time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > hangTimeout/20 { // any longer, and a finalizer could close a leaked one
			open, _ := exec.Command("ls", "-l", fmt.Sprintf("/proc/%d/fd", m.Daemon.PID)).Output() // only for the message
			t.Fatalf("%d descriptors were open before, and now these are:\n%s", descriptorsBefore, open)
		}
	}
	if log := m.Read("log"); strings.Contains(log, "panic") {
		t.Errorf("the log tells of a panic:\n%s", log)
	}
}

// wantCleanExit checks that SIGTERM saves the samples and takes the mount away.
func wantCleanExit(t *testing.T, m *Mount) Session {
	t.Helper()
	m.Unmount()
	if mounts, err := os.ReadFile("/proc/self/mountinfo"); err != nil || strings.Contains(string(mounts), m.Dir) {
		t.Errorf("%s is still mounted (%v)", m.Dir, err)
	}
	return Session{Dir: m.SessionDir, Name: "previous", t: t}
}

// awaitNamed waits for a method's samples. Each workload burns 300 ms.
func awaitNamed(t *testing.T, m *Mount, method string) {
	t.Helper()
	Eventually(t, method+" has its name", func() bool {
		time.Sleep(50 * time.Millisecond)
		return m.Int("method/"+method+"/samples") >= 200
	})
}

func wantRefusal(t *testing.T, err error, saying string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), saying) {
		t.Errorf("got %v, want a refusal that says %q", err, saying)
	}
}

// startReader runs a bash script in the mount, and waits until it says that it is inside.
func startReader(t *testing.T, m *Mount, script string) *Child {
	t.Helper()
	reader := StartChild(t, exec.Command("bash", "-c", `cd "$0"; `+script, m.Dir))
	reader.AwaitOutput("inside")
	return reader
}
