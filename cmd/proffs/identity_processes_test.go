package main

// Inputs on which a profiler can lose track of a process.

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestAChildThatOutlivesItsParent(t *testing.T) {
	t.Parallel()
	// cat keeps the pipeline, and so the shell, until the orphan is done.
	shell := hold(t, "sh", "-c", `"$0" orphan | cat`, buildC(t, "lifetimes.c"))
	m := MountOn(t, shell.PID)
	shell.finish()
	child := strings.Fields(shell.Output())[1]
	wantMostly(t, m.Rows("process/"+child+"/methods"), "inherited")
	if top := m.Rows("processes").Top(); fmt.Sprint(top.PID) != child || top.Name != "lifetimes" || top.Pct < 85 {
		t.Errorf("want the child %s first\n%s", child, m.Rows("processes"))
	}
}

func TestAnExecStartsANewProcess(t *testing.T) {
	t.Parallel()
	a := buildC(t, "lifetimes.c")
	b := a + "-b"
	Must(t, os.Link(a, b))
	workload := hold(t, a, "exec", b, "rename")
	m := MountOn(t, workload.PID)
	workload.finish()

	processes := m.Rows("processes")
	wantNear(t, processes, "A", Share(processes, "lifetimes"), 40, 3)
	wantNear(t, processes, "B", Share(processes, "lifetimes-b"), 60, 3)
	newest := fmt.Sprint("process/", workload.PID)
	wantMostly(t, m.Rows(newest+"~1/methods"), "before_exec")
	wantNone(t, m.Rows(newest+"/methods"), "before_exec")
	wantMostly(t, m.Rows(newest+"/thread/renamed/methods"), "second_name")
	if status := m.Status(newest + "/status"); status["name"] != "lifetimes-b" || status["cmdline"] != b+" rename" || status["state"] != "exited" {
		t.Errorf("B's status is %v", status)
	}
}

func TestAReusedPID(t *testing.T) {
	t.Parallel()
	if !InOwnNamespace(t) {
		return
	}
	first, second := buildC(t, "named.c", "-DNAME=first"), buildC(t, "named.c", "-DNAME=second")
	m := MountWith(t, Setup{Options: "hz = 999"})
	const pid = "20000"
	for _, program := range []string{first, second} {
		hold(t, buildC(t, "aspid.c"), pid, program).finish()
	}
	wantMostly(t, m.Rows("process/"+pid+"/methods"), "second")
	// The one between is the second child before its exec.
	wantMostly(t, m.Rows("process/"+pid+"~2/methods"), "first")
}

// It floods the machine, so it runs alone.
func TestABurstAgainstATinyRing(t *testing.T) {
	workload := hold(t, buildC(t, "lifetimes.c"), "crowd")
	m := MountWith(t, Setup{PIDs: []int{workload.PID}, Options: "hz = 4999\nring = '4K'"})
	workload.finish()
	methods, status := m.Rows("image/lifetimes/methods"), m.Status("status")
	if status["lost"] == "0" || !strings.Contains(strings.Join(methods.Notes, "\n"), "were lost, as they came faster") {
		t.Errorf("want the loss shown: %v\n%s", status, methods)
	}
	wantMostly(t, methods, "in_crowd")
	wantNone(t, methods, "[unknown]", "inherited", "before_exec", "first_name", "second_name")
}

// While the daemon stands still, a flood of mmaps pushes out the record of B taking A's place.
// It floods the machine, so it runs alone.
func TestLostMmapRecordsGiveNoWrongName(t *testing.T) {
	a := buildC(t, "named.c", "-shared", "-fPIC", "-DNAME=in_a", "-DMS=200")
	b := buildC(t, "named.c", "-shared", "-fPIC", "-DNAME=in_b", "-DMS=600")
	workload := hold(t, buildC(t, "flood.c"), a, b)
	m := MountOn(t, workload.PID)
	workload.step("ran A\n")
	inA := m.Int("method/in_a/samples")
	m.Daemon.Signal(syscall.SIGSTOP)
	workload.step("ran B unseen\n")
	m.Daemon.Signal(syscall.SIGCONT)
	m.Read("samples")
	workload.finish()

	methods := m.Rows("methods")
	if now := m.Int("method/in_a/samples"); inA == 0 || now != inA {
		t.Errorf("A had %d samples when it was unloaded, and now has %d\n%s", inA, now, methods)
	}
	if Share(methods, "in_b") == 0 || !strings.Contains(strings.Join(methods.Notes, "\n"), "dropped records") {
		t.Errorf("want a note on the gap, and B named after it\n%s", methods)
	}
}

func TestCPUListWithAGap(t *testing.T) {
	t.Parallel()
	if !InOwnNamespace(t) {
		return
	}
	// This machine may have two CPUs, so the gap that it can show is a list without CPU 0.
	online := OpenDir(t) + "/online"
	Must(t, os.WriteFile(online, []byte("1\n"), 0o644))
	if _, err := os.Stat("/sys/devices/system/cpu/cpu1"); err != nil {
		t.Skip("this machine has one CPU")
	}
	Must(t, syscall.Mount(online, "/sys/devices/system/cpu/online", "", syscall.MS_BIND, ""))
	program := buildC(t, "named.c", "-DNAME=pinned")
	m := MountWith(t, Setup{Options: "hz = 999"})
	hold(t, "taskset", "-c", "1", program, "wait").finish()
	if cpus := m.Rows("cpus"); len(cpus.Rows) != 1 || m.Int("cpu/1/method/pinned/samples") < 200 {
		t.Errorf("want the samples of CPU 1 alone\n%s", m.Read("cpus"))
	}
}
