package fs

import (
	"bufio"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/testdata/need"
)

// spinner starts a program, and returns its PID and a function that has it burn 300 ms in spin.
func spinner(t *testing.T) (pid int, burn func()) {
	t.Helper()
	need.Program(t, "gcc")
	program := filepath.Join(t.TempDir(), "spinner-with-a-long-name")
	if output, err := exec.Command("gcc", "-O1", "-g", "-o", program, "testdata/spin.c").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	cmd := exec.CommandContext(t.Context(), program)
	input, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	answers := bufio.NewScanner(output)
	await := func() {
		if !answers.Scan() {
			t.Fatal("the spinner ended")
		}
	}
	await()
	return cmd.Process.Pid, func() { fmt.Fprintln(input); await() }
}

// mountLive mounts a real collector that has no counter yet.
func mountLive(t *testing.T, sessionDir string) mounted {
	t.Helper()
	dir := openDir(t)
	log := new(Log)
	logger := slog.New(slog.NewTextHandler(log, nil))
	c, err := collector.Open(collector.Config{SessionDir: sessionDir, Log: logger, Version: "v0-test"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	var self atomic.Pointer[Mount]
	files, err := New(c, Config{Version: "v0-test", Log: log, Logger: logger, Shutdown: func() error { return self.Load().Unmount() }})
	if err != nil {
		t.Fatal(err)
	}
	m := mountOn(t, files, dir)
	self.Store(m.Mount)
	return m
}

func TestProfileSaveAndCompare(t *testing.T) {
	sessions := t.TempDir()
	m := mountLive(t, sessions)
	pid, burn := spinner(t)
	const hottest = `awk '!/^#/ { print ($2 > 80), $NF; exit }'`

	m.expect(fmt.Sprintf(`echo new default cpu-clock hz=999 pid=%d >ctl`, pid), "")
	burn()
	m.expect(hottest+` process/spinner-with-a-long-name/methods`, "1 spin\n")
	m.expect(hottest+` under/spin/callers`, "1 main\n")
	m.expect(fmt.Sprintf(`grep -E '^(name|state)' process/%d/status`, pid), "name spinner-with-a-\nstate running\n")
	m.expect(`grep -E '^(version|state|hz) ' status; cut -d' ' -f1 status | sort | uniq -d`, "version v0-test\nstate running\nhz 999\n")
	m.as(61001).expect(`cat samples; grep -l spin methods processes status stacks || ls process/ jit/`, "0\njit/:\n\nprocess/:\n")

	m.expect(`printf 'stop\nsave before\n' >ctl; for f in methods threads stacks lines timeline; do cmp $f sessions/before/$f; done`, "")
	m.expect(`awk '!/^#/ && ($1 != 0 || $6 != 0)' vs/before/methods`, "")
	m.expect(`{ echo save before; echo reset; } >ctl 2>/dev/null; grep -c ^save error; cmp samples sessions/before/samples`, "1\n")
	m.expect(`echo reset >ctl; cat samples; awk '!/^#/ { print ($1 < -80), $NF; exit }' vs/before/methods`, "0\n1 spin\n")

	saved, err := OverSessions(collector.OpenSessions(sessions)).Read("sessions/before/stacks")
	if err != nil || !strings.Contains(string(saved), "main;spin ") {
		t.Errorf("without a mount: %v, %s", err, saved)
	}
	if err := os.WriteFile(filepath.Join(sessions, "torn.proffs"), []byte("PROF"), 0o600); err != nil {
		t.Fatal(err)
	}
	m.expect(`cat sessions/torn/methods 2>/dev/null || grep -c '^sessions/torn/' error; echo delete sessions/torn >ctl; ls sessions`, "1\nbefore\n")

	m.expect(`echo shutdown >ctl`, "")
	<-m.Done()
	if got := mountsOn(t, m.dir); got != "" {
		t.Errorf("mounted after shutdown: %s", got)
	}
}

func TestCtlRebuildsTheState(t *testing.T) {
	first, second := mountLive(t, t.TempDir()), mountLive(t, t.TempDir())
	second.scratch = first.scratch
	pid, _ := spinner(t)
	first.expect(fmt.Sprintf(`cat >ctl <<END
		set history=5m inline=off
		new default cpu-clock pid=%d hz = 199 kernel=off
		new faults page-faults pid=%[1]d count-only paused
		new picky cpu-clock pid=%[1]d 'image=/opt/my app,libc.so.6' for=1h
END
		echo set depth=20 >counters/default/ctl; cat ctl >"$T/ctl"; cat counters/picky/ctl >"$T/picky"`, pid), "")
	for _, m := range []mounted{second, first} { // the mount that it came from takes it too
		m.expect(`cat "$T/ctl" >ctl && cat "$T/picky" >counters/picky/ctl && diff ctl "$T/ctl"; cat error`, "")
	}
	second.expect(`grep -E '^(history|state|hz|depth) ' status | sort; grep ^state counters/faults/status; grep -c '^# .*count-only' counters/faults/methods; grep -c '^#' counters/faults/methods`,
		"depth 20\nhistory 5m\nhz 199\nstate running\nstate stopped\n1\n2\n")
}
