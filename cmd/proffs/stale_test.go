package main

// What a counter says must follow the changes to its options and to its processes.

import (
	"fmt"
	"strings"
	"testing"
)

const unsampledNote = "of the CPU time has no samples"

func TestAnotherRateIsNotTakenForUnsampledTime(t *testing.T) {
	t.Parallel()
	workload := hold(t, buildC(t, "named.c", "-DNAME=steady", "-DMS=500"), "wait")
	m := MountOn(t, workload.PID)
	before := map[string]string{"slow": "hz=49", "counting": "count-only", "kernel": "hz=999 user=off"}
	for name, options := range before {
		m.Ctl("new %s cpu-clock pid=%d %s", name, workload.PID, options)
	}
	// A second process keeps the counters' target alive.
	idle := hold(t, buildC(t, "named.c", "-DNAME=idle"), "wait")
	workload.finish()
	for name := range before {
		Must(t, m.Try("counters/"+name+"/ctl", fmt.Sprintf("set hz=4999 user=on pid=%d", idle.PID)))
		if methods := m.Read("counters/" + name + "/methods"); strings.Contains(methods, unsampledNote) {
			t.Errorf("%s:\n%s", name, methods)
		}
	}
}

func TestProcessesShorterThanThePeriodGetANoteWhoseAdviceWorks(t *testing.T) {
	t.Parallel()
	shell := hold(t, "sh", "-c", `echo ready; read _; for i in $(seq 150); do "$0"; done`, buildC(t, "named.c", "-DNAME=brief", "-DMS=4"))
	m := MountOn(t, shell.PID)
	m.Ctl("new slow cpu-clock pid=%d hz=49", shell.PID)
	m.Ctl("new fast cpu-clock pid=%d hz=2999 stacks=off", shell.PID)
	shell.finish()
	for name, want := range map[string]bool{"slow": true, "fast": false} {
		if methods := m.Read("counters/" + name + "/methods"); strings.Contains(methods, unsampledNote) != want {
			t.Errorf("%s: want a note: %t\n%s", name, want, methods)
		}
	}
}

func TestTheCommandLineIsThePresentOne(t *testing.T) {
	t.Parallel()
	program := buildC(t, "title.c")
	workload := hold(t, program, "first")
	m := MountOn(t, workload.PID)
	expect := func(view, argument string) {
		t.Helper()
		path := fmt.Sprintf("%sprocess/%d/status", view, workload.PID)
		if got := m.Status(path)["cmdline"]; got != program+" "+argument {
			t.Errorf("%s has %q, want the argument %s", path, got, argument)
		}
	}
	workload.step("spun\n")
	expect("", "first")
	workload.step("renamed\n")
	expect("", "later")
	m.Ctl("save renamed")
	workload.step("execed\n")
	expect("", "third")
	expect("sessions/renamed/", "later")
}
