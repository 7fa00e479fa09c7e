package main

// Whom a counter covers, and for how long.

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/testdata/need"
)

func TestAMainThreadThatExitedBeforeTheMount(t *testing.T) {
	t.Parallel()
	program := buildC(t, "headless.c", "-pthread")
	workload := hold(t, program)
	Must(t, os.Remove(program))
	m := MountOn(t, workload.PID)
	workload.step("ready\n")
	Eventually(t, "the worker is named", func() bool { return m.Int("method/left_behind/samples") > 0 })
	workload.finish()
	wantMostly(t, m.Rows("methods"), "left_behind")
	if status := m.Status(fmt.Sprintf("process/%d/status", workload.PID)); status["program"] != program || status["state"] != "exited" {
		t.Errorf("status %v", status)
	}
}

func TestAThreadThatExitedWhileNothingWatched(t *testing.T) {
	t.Parallel()
	workload := hold(t, buildC(t, "headless.c", "-pthread", "-DJOINED"))
	m := MountOn(t, workload.PID)
	m.Ctl("stop")
	workload.step("joined\n")
	m.Ctl("start")
	workload.finish()
	if status := m.Status(fmt.Sprintf("process/%d/status", workload.PID)); status["state"] != "exited" {
		t.Errorf("status %v", status)
	}
}

func TestLostTargetsAreExplained(t *testing.T) {
	t.Parallel()
	need.Root(t)
	program := buildC(t, "named.c", "-DNAME=hidden")
	Must(t, os.Chown(program, 65534, 65534))
	Must(t, os.Chmod(program, 0o755|os.ModeSetuid))
	shell := hold(t, "sh", "-c", `echo ready; read _; "$0"`, program)
	m := MountOn(t, shell.PID)
	shell.finish()
	if methods := m.Read("methods"); !strings.Contains(methods, "setuid") {
		t.Errorf("want a note on the setuid program\n%s", methods)
	}
	m.Ctl("reset")
	if methods := m.Read("methods"); !strings.Contains(methods, "have exited") || strings.Contains(methods, "setuid") {
		t.Errorf("want a note that nobody is left\n%s", methods)
	}
}

func TestSetKeepsOrphans(t *testing.T) {
	t.Parallel()
	program := buildC(t, "named.c", "-DNAME=orphaned")
	// The inner shell exits at once, and the outer says so. cat keeps the outer until the orphan is done.
	shell := hold(t, "bash", "-c", `echo ready; read; exec 3<&0; { bash -c '"$0" wait <&3 &' "$0"; echo alone; } | cat`, program)
	m := MountOn(t, shell.PID)
	shell.step("alone\n")
	Must(t, m.Try("counters/default/ctl", "set hz=997"))
	m.Ctl("reset")
	shell.finish()
	wantMostly(t, m.Rows("methods"), "orphaned")
}

func TestImageByTheNamesThatPeopleKnow(t *testing.T) {
	t.Parallel()
	built := buildC(t, "named.c", "-DNAME=linked")
	program, link := built+".1.20", filepath.Join(OpenDir(t), "alias")
	Must(t, os.Rename(built, program))
	Must(t, os.Symlink(program, link))
	workload := hold(t, link, "wait")
	m := MountOn(t, workload.PID)
	kept := map[string]bool{link: true, "alias": true, "named.1.20": true, "named.1": true, "named.1.2": false, "name": false}
	counters := map[string]string{}
	for image := range kept {
		counters[image] = fmt.Sprint("c", len(counters))
		m.Ctl("new %s cpu-clock pid=%d image=%s", counters[image], workload.PID, image)
	}
	workload.finish()
	for image, want := range kept {
		methods := m.Rows("counters/" + counters[image] + "/methods")
		explained := strings.Contains(strings.Join(methods.Notes, "\n"), "image= has kept none")
		if got := Share(methods, "linked") > 0; got != want || explained == want {
			t.Errorf("image=%s: want samples %v, and otherwise a note\n%s", image, want, methods)
		}
	}
}

func TestSetDoesNotProlongATimedRun(t *testing.T) {
	t.Parallel()
	workload := hold(t, buildC(t, "named.c", "-DNAME=idle"), "wait")
	m := MountOn(t, workload.PID)
	m.Ctl("new timed cpu-clock pid=%d for=2s", workload.PID)
	hz := 100
	Eventually(t, "the counter stops, however often its rate is set", func() bool {
		hz++
		Must(t, m.Try("counters/timed/ctl", fmt.Sprint("set hz=", hz)))
		time.Sleep(50 * time.Millisecond)
		return m.Status("counters/timed/status")["state"] == "stopped"
	})
}
