package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func sessionNames(t testing.TB, m *Mount) string {
	t.Helper()
	entries, err := os.ReadDir(m.Path("sessions"))
	Must(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

// stoppedHotline is a mount whose default counter is stopped, and holds a run of the workload.
func stoppedHotline(t testing.TB) (*Mount, hotline) {
	t.Helper()
	h := buildHotline(t, "gcc")
	run := profileHotline(t, h.command(), Setup{})
	run.release()
	run.Ctl("stop")
	return run.Mount, h
}

func TestSessionAnswersAsTheLiveCounterDid(t *testing.T) {
	t.Parallel()
	m, h := stoppedHotline(t)
	m.Ctl("save kept")
	live := map[string]string{}
	for _, view := range []string{"", "process/hotline/", "under/crunch/last/1h/", "image/hotline/method/mix/", "tier/native/cpu/0/"} {
		for _, file := range strings.Fields("samples value processes programs threads images methods methods.json cpus cgroups tiers timeline lines stacks") {
			live[view+file] = m.Read(view + file)
		}
	}
	for _, path := range []string{"under/blend/callers", "under/blend/callees"} {
		live[path] = m.Read(path)
	}
	if !strings.Contains(live["lines"], h.hottest(t)) {
		t.Fatalf("no lines to compare:\n%s", live["lines"])
	}
	Must(t, os.RemoveAll(filepath.Dir(h.program)))
	m.Ctl("reset")

	// Elsewhere, and imported by a copy while the daemon runs.
	elsewhere := Session{Dir: OpenDir(t), Name: "copy", t: t}
	toolOutput(t, "cp", m.SessionDir+"/kept.proffs", elsewhere.Dir+"/copy.proffs")
	toolOutput(t, "cp", elsewhere.Dir+"/copy.proffs", m.SessionDir+"/imported.proffs")
	if names := sessionNames(t, m); names != "imported kept" {
		t.Errorf("the sessions are %s", names)
	}
	for path, want := range live {
		for _, got := range []string{m.Read("sessions/kept/" + path), m.Read("sessions/imported/" + path), elsewhere.Read(path)} {
			if got != want {
				t.Errorf("%s was:\n%s\nand in a session is:\n%s", path, want, got)
			}
		}
	}
}

func TestDamagedSessionsAreRefusedBesideGoodOnes(t *testing.T) {
	t.Parallel()
	m, _ := stoppedHotline(t)
	m.Ctl("save good")
	good, err := os.ReadFile(m.SessionDir + "/good.proffs")
	Must(t, err)
	changed := func(at int, to byte) []byte { return slices.Concat(good[:at], []byte{to}, good[at+1:]) }
	const versionAt = 8
	for name, c := range map[string]struct {
		content []byte
		size    int64
		reason  string
	}{
		"cut":     {content: good[:len(good)/2], reason: "truncated"},
		"flipped": {content: changed(len(good)/2, good[len(good)/2]^4), reason: "checksum"},
		"future":  {content: changed(versionAt, 99), reason: "newer"},
		"text":    {content: []byte(strings.Repeat("some notes\n", 10)), reason: "not a"},
		"huge":    {content: good, size: 1 << 40, reason: "at most"},
	} {
		file := m.SessionDir + "/" + name + ".proffs"
		Must(t, os.WriteFile(file, c.content, 0o600))
		Must(t, os.Truncate(file, max(c.size, int64(len(c.content)))))
		_, err := os.ReadFile(m.Path("sessions/" + name + "/methods"))
		if reason := m.Read("error"); err == nil || !strings.Contains(reason, name+".proffs") || !strings.Contains(reason, c.reason) {
			t.Errorf("%s: got %v and %q, want %q", name, err, reason, c.reason)
		}
		if m.Read("sessions/good/methods") != m.Read("methods") {
			t.Errorf("beside %s, the good session differs", name)
		}
	}
	m.Ctl("delete sessions/huge")
	if names := sessionNames(t, m); names != "cut flipped future good text" {
		t.Errorf("the sessions are %s", names)
	}
}

// wantOnlyFirst checks that failed saves have left the session "first" whole, and nothing else.
func wantOnlyFirst(t testing.TB, m *Mount, methods string) {
	t.Helper()
	files, err := os.ReadDir(m.SessionDir)
	Must(t, err)
	files = slices.DeleteFunc(files, func(f os.DirEntry) bool { return f.Name() == "filler" })
	if len(files) != 1 || m.Read("sessions/first/methods") != methods || m.Read("methods") != methods {
		t.Errorf("a failed save left %v, or changed samples", files)
	}
}

func TestRefusedSaveLosesNothing(t *testing.T) {
	t.Parallel()
	m, _ := stoppedHotline(t)
	Must(t, os.MkdirAll(m.SessionDir, 0o700))
	Must(t, syscall.Mount("tmpfs", m.SessionDir, "tmpfs", 0, "size=256k"))
	t.Cleanup(func() { Must(t, syscall.Unmount(m.SessionDir, syscall.MNT_DETACH)) })
	m.Ctl("save first")
	methods := m.Read("methods")
	refused := func(command string, errno syscall.Errno, reason string) {
		t.Helper()
		if err := m.Try("ctl", command); !errors.Is(err, errno) || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: got %v, want %v and %q", command, err, errno, reason)
		}
		wantOnlyFirst(t, m, methods)
	}
	refused("save first", syscall.EEXIST, "replace")
	refused("save ../outside", syscall.EINVAL, "name")

	info, err := os.Stat(m.SessionDir + "/first.proffs")
	Must(t, err)
	m.Ctl("set disk=%d", info.Size()*3/2)
	refused("save second", syscall.ENOSPC, "disk=")
	m.Ctl("save first replace")
	m.Ctl("set disk=")

	if err := os.WriteFile(m.SessionDir+"/filler", make([]byte, 1<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the filesystem is not full: %v", err)
	}
	refused("save second", syscall.ENOSPC, "second")
	refused("save first replace", syscall.ENOSPC, "first")
	Must(t, os.Remove(m.SessionDir+"/filler"))
	m.Ctl("save second")
}

// The daemon is killed as soon as it creates a file. It may yet finish first, so this repeats until it has not.
func TestKillDuringSaveLeavesSessionsWhole(t *testing.T) {
	t.Parallel()
	h := buildHotline(t, "gcc")
	m := MountOn(t, StartChild(t, exec.Command(h.program, "300000")).PID)
	Eventually(t, "there are samples", func() bool { return m.Int("samples") > 50 })
	m.Ctl("save first")
	first := m.Read("sessions/first/methods")
	for attempt := 0; ; attempt++ {
		if attempt == 100 {
			t.Fatal("no kill came in the middle of a save")
		}
		name := fmt.Sprint("killed", attempt)
		watch, err := unix.InotifyInit1(unix.IN_CLOEXEC)
		Must(t, err)
		_, err = unix.InotifyAddWatch(watch, m.SessionDir, unix.IN_CREATE)
		Must(t, err)
		writer := StartChild(t, exec.Command("sh", "-c", `echo save "$0" > "$1"`, name, m.Path("ctl")))
		_, err = os.NewFile(uintptr(watch), "inotify").Read(make([]byte, 4096))
		m.Daemon.Kill()
		Must(t, err)
		writer.Ended()

		m.Remount()
		if m.Read("sessions/first/methods") != first {
			t.Fatal("the earlier session has changed")
		}
		names := strings.Fields(sessionNames(t, m))
		for _, name := range names {
			m.Read("sessions/" + name + "/methods")
		}
		if !slices.Contains(names, name) {
			m.Ctl("save %s", name)
			if files, err := os.ReadDir(m.SessionDir); err != nil || len(files) != len(names)+2 { // with past/
				t.Errorf("the next save should clear what was left, but there are %v (%v)", files, err)
			}
			return
		}
	}
}

func TestFoldedHistoryStillAddsUp(t *testing.T) {
	t.Parallel()
	h := buildHotline(t, "gcc")
	m := profileHotline(t, h.command(), Setup{}).Mount
	before := settledRows(t, m, "methods")
	m.Ctl("set history=1s")
	Eventually(t, "old samples fold", func() bool { return m.Int("last/1h/samples") == 0 })
	m.Ctl("stop")
	m.Ctl("save folded")
	for _, view := range []string{"", "sessions/folded/"} {
		samples := m.Int(view + "samples")
		for _, name := range strings.Fields("processes programs threads images methods cpus cgroups tiers timeline lines") {
			var sum int64
			for _, row := range m.Rows(view + name).Rows {
				sum += row.Samples
			}
			if sum != samples {
				t.Errorf("%s%s adds up to %d of %d", view, name, sum, samples)
			}
		}
		after := m.Rows(view + "methods")
		if top := after.Top(); top.Method != "mix" || top.Samples != before.Top().Samples || !strings.Contains(strings.Join(after.Notes, "\n"), "folded") {
			t.Errorf("before folding:\n%safter:\n%s", before, after)
		}
		if timeline := m.Read(view + "timeline"); !strings.Contains(timeline, "[other]") {
			t.Errorf("folded samples have no second:\n%s", timeline)
		}
	}
	settledRows(t, m, "lines")
	readListing(t, m, "method/mix/source").wantText()
}
