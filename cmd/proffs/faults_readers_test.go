package main

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
)

// mountWithSamples returns a mount whose workload has ended.
func mountWithSamples(t *testing.T) *Mount {
	t.Helper()
	workload := hold(t, buildCalled(t, "spinner"), "wait")
	m := MountOn(t, workload.PID)
	workload.finish()
	settledRows(t, m, "lines") // so that the reports no longer change
	return m
}

// openReports opens a file as often as the daemon allows, up to most times. The test closes them at the latest.
func openReports(t *testing.T, m *Mount, name string, most int) (files []*os.File) {
	for range most {
		file, err := os.Open(m.Path(name))
		if err != nil {
			break
		}
		t.Cleanup(func() { file.Close() })
		files = append(files, file)
	}
	return files
}

// It floods the machine, so it runs alone.
func TestSIGTERMWithReadersInside(t *testing.T) {
	m := mountWithSamples(t)
	samples := m.Read("samples")
	var looping []*Child
	for _, report := range []string{"methods", "stacks", "lines", "process/*/threads"} {
		looping = append(looping, startReader(t, m, "echo inside; while cat "+report+" >/dev/null; do :; done"))
	}
	stalled := startReader(t, m, `exec 3<methods 4>ctl; read -rn1 <&3; printf 'reset defa' >&4; echo inside; kill -STOP $$; cat <&3`)

	if saved := wantCleanExit(t, m).Read("samples"); saved != samples {
		t.Errorf("%s samples were saved, want %s", saved, samples)
	}
	for _, reader := range looping {
		reader.Ended()
	}
	Eventually(t, "the stalled reader ends", func() bool {
		_ = syscall.Kill(stalled.PID, syscall.SIGCONT) // it may not have stopped yet, or have just ended
		return stalled.Exited()
	})
	if !strings.Contains(stalled.Output(), "not connected") {
		t.Errorf("a report that was cut short must be an error, but its reader said: %s", stalled.Output())
	}
}

// It runs alone, since other tests' children would inherit its thousands of open reports until their exec.
func TestReadersThatStallOrAreKilled(t *testing.T) {
	const openLimit = 4096
	m := mountWithSamples(t)
	descriptors := countProcEntries(t, m, "fd")
	before := m.Read("stacks")
	stalled := openReports(t, m, "stacks", 1)[0]
	first := make([]byte, 1)
	_, err := stalled.Read(first)
	Must(t, err)

	for range 10 { // each dies with reports half read, and an open under way
		startReader(t, m, `for i in {1..10}; do exec {fd}<stacks; read -rn1 <&$fd; done; echo inside; while :; do : <lines; done`).Kill()
	}
	m.Ctl("reset")
	if rest, err := io.ReadAll(stalled); err != nil || string(first)+string(rest) != before {
		t.Errorf("after a reset, the stalled reader got %q and %v; want the report that it opened", rest, err)
	}
	Must(t, stalled.Close())

	// All of the quota must be free again.
	directories := openReports(t, m, "counters", 2*openLimit)
	if len(directories) < openLimit {
		t.Errorf("only %d files can be opened, want %d", len(directories), openLimit)
	}
	for _, dir := range directories {
		dir.Close()
	}
	// The kernel tells of a close only after it has returned.
	Eventually(t, "the closed files no longer count against the quota", func() bool {
		_, err := os.ReadFile(m.Path("samples"))
		return err == nil
	})
	wantHealthy(t, m, descriptors)
}

// It runs alone, since other tests' children would inherit its thousands of open reports until their exec.
func TestAThousandOpenReports(t *testing.T) {
	m := mountWithSamples(t)
	descriptors, want := countProcEntries(t, m, "fd"), m.Read("stacks")
	files := openReports(t, m, "stacks", 1000)
	if len(files) != 1000 {
		t.Fatalf("only %d opened: %s", len(files), m.Read("error"))
	}
	if threads := countProcEntries(t, m, "task"); threads > 100 {
		t.Errorf("the daemon has %d threads", threads)
	}
	m.Ctl("reset")
	wantHealthy(t, m, descriptors)
	for i, file := range files {
		if got, err := io.ReadAll(file); err != nil || string(got) != want {
			t.Fatalf("report %d is %q and %v, want %q", i, got, err, want)
		}
	}
}
