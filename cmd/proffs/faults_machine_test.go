package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// limitDescriptors lowers the daemon's RLIMIT_NOFILE until restore, or until the test ends.
func limitDescriptors(t *testing.T, m *Mount, limit int) (restore func()) {
	t.Helper()
	var old unix.Rlimit
	Must(t, unix.Prlimit(m.Daemon.PID, unix.RLIMIT_NOFILE, nil, &old))
	Must(t, unix.Prlimit(m.Daemon.PID, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: uint64(limit), Max: old.Max}, nil))
	restore = func() { _ = unix.Prlimit(m.Daemon.PID, unix.RLIMIT_NOFILE, &old, nil) } // it may have exited
	t.Cleanup(restore)
	return restore
}

func TestNoDescriptorsLeft(t *testing.T) {
	t.Parallel()
	program := buildCalled(t, "starved")
	shell := startProfiledShell(t)
	m := MountOn(t, shell.PID)
	descriptors := countProcEntries(t, m, "fd")
	restore := limitDescriptors(t, m, 3)
	shell.run("%s; dd if=/dev/zero of=/dev/null bs=1M count=3000", program)

	if methods := m.Rows("image/starved/methods"); !strings.Contains(methods.String(), "too many open files") {
		t.Errorf("want the true reason for the missing names\n%s", methods)
	}
	for _, command := range []string{
		"new faults page-faults pid=%d", "new writes syscalls:sys_enter_write pid=%d", "new probe uprobe:" + program + ":work pid=%d",
	} {
		wantRefusal(t, m.Try("ctl", fmt.Sprintf(command, shell.PID)), "out of descriptors")
	}
	wantRefusal(t, m.Try("counters/default/ctl", "set hz=500"), "out of descriptors")
	wantRefusal(t, m.Try("ctl", "save early"), "too many open files")
	if status := m.Status("status"); status["state"] != "running" || !strings.Contains(m.Read("ctl"), "hz=999") {
		t.Errorf("the counter has changed: %v", status)
	}

	restore()
	awaitNamed(t, m, "starved")
	Eventually(t, "the kernel's code has names", func() bool {
		methods := m.Rows("tier/kernel/methods")
		return len(methods.Rows) > 0 && Share(methods, "[unknown]") < 10
	})
	wantHealthy(t, m, descriptors)
}

func TestCountersLeaveDescriptorsForNamesAndTheExit(t *testing.T) {
	t.Parallel()
	shell := startProfiledShell(t)
	m := MountOn(t, shell.PID)
	limitDescriptors(t, m, countProcEntries(t, m, "fd")+100)
	var refused error
	for i := 0; refused == nil; i++ {
		refused = m.Try("ctl", fmt.Sprintf("new c%d page-faults pid=%d", i, shell.PID))
	}
	wantRefusal(t, refused, "out of descriptors")
	shell.run("%s", buildCalled(t, "spinner"))
	wantMostly(t, wantCleanExit(t, m).Rows("methods"), "spinner")
}

func TestACPUThatAppearsLater(t *testing.T) {
	t.Parallel()
	if !InOwnNamespace(t) {
		return
	}
	if _, err := os.Stat("/sys/devices/system/cpu/cpu1"); err != nil {
		t.Skip("this machine has one CPU")
	}
	online := OpenDir(t) + "/online"
	Must(t, os.WriteFile(online, []byte("0\n"), 0o644))
	Must(t, syscall.Mount(online, "/sys/devices/system/cpu/online", "", syscall.MS_BIND, ""))
	calls := buildShared(t, "calls.c")
	shell := startProfiledShell(t)
	m := MountWith(t, Setup{Options: "hz = 999"})
	exact := map[string]string{"sampled": "stacks=off", "counted": "count-only", "paused": "count-only paused", "first": "count-only cpu=0"}
	for name, options := range exact {
		m.Ctl("new %s syscalls:sys_enter_getppid pid=%d %s", name, shell.PID, options)
	}
	callOn := func(cpu int) { shell.run("taskset -c %d %s flood 1000 </dev/null", cpu, calls) }
	shell.run("taskset -c 0 %s", buildCalled(t, "early"))
	callOn(0)
	early := m.Int("method/early/samples")
	// It is mapped on the CPU that nobody watches yet.
	late := hold(t, "taskset", "-c", "1", buildCalled(t, "late"), "wait")

	Must(t, os.WriteFile(online, []byte("0-1\n"), 0o644))
	Eventually(t, "the CPU is noticed", func() bool { return strings.Count(m.Read("log"), "new CPUs are counted") == 1+len(exact) })
	m.Ctl("start paused")
	late.finish()
	callOn(1)
	callOn(0)

	if early < 200 || m.Int("method/early/samples") != early || m.Int("cpu/1/method/late/samples") < 200 {
		t.Errorf("want the %d early samples kept, and the late ones named\n%s", early, m.Read("methods"))
	}
	for name, want := range map[string]int64{"sampled": 3000, "counted": 3000, "paused": 2000, "first": 2000} {
		if got := m.Int("counters/" + name + "/count"); got != want {
			t.Errorf("%s counted %d, want %d", name, got, want)
		}
	}
	if samples, lost := accounted(t, m, "sampled"); samples+lost != 3000 {
		t.Errorf("%d samples and %d lost, want 3000 in all", samples, lost)
	}
}

// wantEveryTask checks a counter that each of n tasks has hit once, in the given function.
func wantEveryTask(t *testing.T, m *Mount, n int64, function string) {
	t.Helper()
	samples, lost := accounted(t, m, "calls")
	if count := m.Int("counters/calls/count"); count != n || samples+lost != n {
		t.Errorf("counted %d, with %d samples and %d lost; want %d", count, samples, lost, n)
	}
	methods := m.Rows("counters/calls/methods")
	t.Logf("%d samples, %d lost, %.1f%% under %s", samples, lost, TotalShare(methods, function), function)
	// A daemon that is kept from its CPU may lose the records of mappings, and then says so.
	if TotalShare(methods, function) < 99 && !strings.Contains(methods.String(), "dropped records") {
		t.Errorf("want the samples under %s\n%s", function, methods)
	}
}

// It floods the machine, so it runs alone.
func TestAForkStorm(t *testing.T) {
	storm := hold(t, BuildWorkload(t, "gcc", "faults/storm.c", "-O2"), "forks", "10000")
	m := MountOn(t, storm.PID)
	m.Ctl("new calls syscalls:sys_enter_getppid stack-bytes=1K pid=%d", storm.PID)
	descriptors := countProcEntries(t, m, "fd")
	storm.finish()
	wantEveryTask(t, m, 10000, "in_child")
	if threads := countProcEntries(t, m, "task"); threads > 100 {
		t.Errorf("the daemon has %d threads", threads)
	}
	wantHealthy(t, m, descriptors)
}

// It floods the machine, so it runs alone.
func TestFiveThousandThreads(t *testing.T) {
	storm := hold(t, BuildWorkload(t, "gcc", "faults/storm.c", "-O2", "-pthread"), "threads", "5000")
	m := MountOn(t, storm.PID)
	m.Ctl("new calls syscalls:sys_enter_getppid stack-bytes=1K pid=%d", storm.PID)
	descriptors := countProcEntries(t, m, "fd")
	storm.step("all here")
	wantEveryTask(t, m, 5000, "in_thread")
	if samples, _ := accounted(t, m, "calls"); len(m.Rows("counters/calls/threads").Rows) != int(samples) {
		t.Errorf("want a row for each of the %d sampled threads", samples)
	}

	// Threads that are there already take a descriptor each for each CPU.
	restore := limitDescriptors(t, m, 4096)
	wantRefusal(t, m.Try("ctl", fmt.Sprintf("new late page-faults pid=%d", storm.PID)), "use cgroup=")
	restore()
	wantHealthy(t, m, descriptors)
	storm.finish()
}
