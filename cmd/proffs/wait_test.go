package main

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/testdata/need"
)

func mountWaiting(t testing.TB, pid int, options string) *Mount {
	t.Helper()
	m := MountWith(t, Setup{PIDs: []int{pid}, Flags: []string{"--paused"}})
	m.Ctl("new w wait pid=%d %s", pid, options)
	return m
}

// checkWaited compares the waits under a function with what the workload has measured, and returns their states.
func checkWaited(t *testing.T, m *Mount, workload gated, function, method string) Table {
	t.Helper()
	match := regexp.MustCompile(`(?m)^` + function + ` (\d+)$`).FindStringSubmatch(workload.Output())
	if match == nil {
		t.Fatalf("the workload did not time %s:\n%s", function, workload.Output())
	}
	want, err := strconv.ParseFloat(match[1], 64)
	Must(t, err)
	view := "counters/w/under/" + method
	value, samples := m.Int(view+"/value"), m.Int(view+"/samples")
	t.Logf("%s: %.1f ms by its own clock, %d by wait", method, want/1e6, samples)
	if math.Abs(float64(value)-want) > 0.05*want || value != samples*1e6 {
		t.Errorf("%s has the value %d in %d samples, want %.0f within 5%%\n%s", method, value, samples, want, m.Read("counters/w/status"))
	}
	return m.Rows(view + "/methods")
}

// It runs alone, since a daemon that is kept from its CPU loses records.
func TestWaitMeasuresKnownSleeps(t *testing.T) {
	waits := startGated(t, exec.Command(buildShared(t, "waits.c"), "sleeps"))
	m := mountWaiting(t, waits.PID, "stack-bytes=8K ring=32M")
	waits.finish()
	for _, function := range []string{"long_nap", "short_naps", "brief_life"} {
		states := checkWaited(t, m, waits, function, function)
		if Share(states, "[sleep]") < 50 || Share(states, "[disk]") > 0 || TotalShare(states, "[truncated]") > 0 {
			t.Errorf("%s does not sleep, with whole stacks:\n%s", function, states)
		}
	}
	if unit := m.Status("counters/w/status")["unit"]; unit != "nanoseconds" {
		t.Errorf("the unit is %q", unit)
	}
	if before, after := m.Int("counters/w/samples"), readLater(m, "counters/w/samples"); after != before {
		t.Errorf("a process that has exited went on waiting, from %d to %d", before, after)
	}
}

// readLater gives a wait that is still open the time to gain samples, which come by the wall clock.
func readLater(m *Mount, path string) int64 {
	time.Sleep(50 * time.Millisecond)
	return m.Int(path)
}

// It runs alone, since a daemon that is kept from its CPU loses records.
func TestWaitInTheRunQueue(t *testing.T) {
	waits := startGated(t, exec.Command(buildShared(t, "waits.c"), "crowd"))
	m := mountWaiting(t, waits.PID, "")
	waits.finish()
	if states := checkWaited(t, m, waits, "crowded", "crowded"); Share(states, "[runnable]") < 95 {
		t.Errorf("threads that share a CPU are not runnable:\n%s", states)
	}
}

func TestWaitForTheDisk(t *testing.T) {
	t.Parallel()
	dir := OpenDir(t)
	var filesystem syscall.Statfs_t
	Must(t, syscall.Statfs(dir, &filesystem))
	need.That(t, filesystem.Type != unix.TMPFS_MAGIC, "a TMPDIR that is on a disk")
	waits := startGated(t, exec.Command(buildShared(t, "waits.c"), "disk", filepath.Join(dir, "blocks")))
	m := mountWaiting(t, waits.PID, "")
	waits.finish()
	// On a busy machine any share of it may be in the run queue.
	if states := m.Rows("counters/w/under/write_through/methods"); Share(states, "[disk]") <= 4*Share(states, "[sleep]") {
		t.Errorf("direct writes do not wait for the disk:\n%s", states)
	}
}

// awaitAsleep waits until all threads of a process are.
func awaitAsleep(t testing.TB, pid int) {
	t.Helper()
	Eventually(t, "all threads sleep", func() bool {
		states, err := exec.Command("sh", "-c", fmt.Sprintf("grep -h ^State /proc/%d/task/*/status", pid)).Output()
		return err == nil && !strings.ContainsAny(string(states), "RD")
	})
}

func startDeadlock(t testing.TB, flags ...string) gated {
	t.Helper()
	deadlock := startGated(t, exec.Command(buildShared(t, "deadlock.c", flags...)))
	awaitAsleep(t, deadlock.PID)
	return deadlock
}

func expectStacks(t testing.TB, stacks string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(`(?m)^` + pattern + `;\[sleep\] \d+$`).MatchString(stacks) {
			t.Errorf("no stack is %s in:\n%s", pattern, stacks)
		}
	}
}

func TestDeadlockFromBeforeTheCounterShowsInStacks(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"-O0", "-O2", "-O2 -fno-omit-frame-pointer"} {
		t.Run(flags, func(t *testing.T) {
			m := mountWaiting(t, startDeadlock(t, strings.Fields(flags)...).PID, "")
			readLater(m, "counters/w/samples")
			settledRows(t, m, "counters/w/methods")
			expectStacks(t, m.Read("counters/w/stacks"),
				`[^[].*;sell;take;\w*pthread_mutex_lock;.*futex.*`,
				`[^[].*;restock;take;\w*pthread_mutex_lock;.*futex.*`,
				`_start;.*;main;.*read.*`,
				// Its frame's size is not fixed, and its stack is full of false return addresses.
				`(\[truncated\]|[\w;]*start_thread);audit;\w*pthread_mutex_lock;.*`)
		})
	}
}

func TestJavaDeadlockAndSleep(t *testing.T) {
	t.Parallel()
	eachJDK(t, func(t *testing.T, j jdk) {
		// The deadlocked methods are compiled, and the others interpreted.
		java := startGated(t, exec.Command(j.java, "-Xcomp", "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Deadlock::take*", "-cp", j.classes, "Deadlock"))
		m := mountWaiting(t, java.PID, "")
		java.say("")
		java.AwaitOutput("awake\n")
		expectStacks(t, m.Read("counters/w/stacks"),
			`[^[].*;java\.lang\.Thread\.run;.*Deadlock\.sell;Deadlock\.takeStock;.*LockSupport\.park;.*`,
			`[^[].*;java\.lang\.Thread\.run;.*Deadlock\.restock;Deadlock\.takeLedger;.*`)
		checkWaited(t, m, java, "nap", "Deadlock.nap")
	})
}

// blockedFor checks that a deadlocked thread has waited for all the time since a command, and no longer.
func blockedFor(t *testing.T, m *Mount, command string, meanwhile func()) {
	t.Helper()
	const path = "counters/w/under/sell/samples"
	var had int64
	if command == "start w" {
		had = m.Int(path)
	}
	earliest := time.Now()
	m.Ctl("%s", command)
	latest := time.Now()
	meanwhile()
	least := time.Since(latest).Milliseconds()
	got := m.Int(path) - had
	if most := time.Since(earliest).Milliseconds(); got < least-3 || got > most+3 {
		t.Errorf("after %s it waited %d ms, want %d to %d", command, got, least, most)
	}
}

func TestWaitFollowsStopStartAndReset(t *testing.T) {
	t.Parallel()
	m := mountWaiting(t, startDeadlock(t).PID, "")
	pause := func() { time.Sleep(300 * time.Millisecond) }
	pause()
	m.Ctl("stop w")
	if stopped := m.Int("counters/w/samples"); stopped == 0 || readLater(m, "counters/w/samples") != stopped {
		t.Errorf("a stopped counter went from %d to %d", stopped, m.Int("counters/w/samples"))
	}
	pause()
	blockedFor(t, m, "start w", pause)
	blockedFor(t, m, "reset w", pause)
}

// It floods the machine, so it runs alone.
func TestWaitSurvivesLostRecords(t *testing.T) {
	deadlock := startDeadlock(t)
	m := mountWaiting(t, deadlock.PID, "ring=64K")
	blockedFor(t, m, "reset w", func() {
		m.Daemon.Signal(syscall.SIGSTOP)
		deadlock.say("")
		deadlock.AwaitOutput("calm\n")
		m.Daemon.Signal(syscall.SIGCONT)
		deadlock.say("") // and again, with the daemon trying to keep up
		deadlock.AwaitOutput("calm\ncalm\n")
		awaitAsleep(t, deadlock.PID)
		// All four threads are found again.
		Eventually(t, "main is seen to wait", func() bool {
			before := m.Rows("counters/w/threads")
			time.Sleep(20 * time.Millisecond)
			return growing(before, m.Rows("counters/w/threads")) == 4
		})
	})
	if _, lost := accounted(t, m, "w"); lost == 0 {
		t.Error("nothing was lost, so nothing was tested")
	}
	if before, after := m.Int("counters/w/under/chatter/samples"), readLater(m, "counters/w/under/chatter/samples"); after != before {
		t.Errorf("a wait whose end was lost goes on, from %d to %d", before, after)
	}
}

// growing counts the threads that have gained samples.
func growing(before, after Table) (threads int) {
	had := map[RowID]int64{}
	for _, row := range before.Rows {
		had[row.TID] = row.Samples
	}
	for _, row := range after.Rows {
		if row.Samples > had[row.TID] {
			threads++
		}
	}
	return threads
}

// It floods the machine, so it runs alone.
func TestRunFindsSleepersAgainAfterALoss(t *testing.T) {
	need.Root(t)
	program := buildShared(t, "deadlock.c")
	WithLongerWaits(t, 3*time.Second, func(wait time.Duration) error {
		report := filepath.Join(OpenDir(t), "stacks.folded")
		run := startGated(t, Proffs(t, "run", "--event", "wait", "-o", report, "--", program))
		run.Signal(syscall.SIGSTOP)
		run.say("")
		run.AwaitOutput("calm\n")
		run.Signal(syscall.SIGCONT)
		run.say("") // the kernel tells of a loss with its next record
		run.AwaitOutput("calm\ncalm\n")
		time.Sleep(wait)
		Must(t, run.input.Close())
		run.Wait()
		stacks, err := os.ReadFile(report)
		Must(t, err)
		var waited int
		for _, match := range regexp.MustCompile(`(?m);sell;take;.* (\d+)$`).FindAllStringSubmatch(string(stacks), -1) {
			samples, err := strconv.Atoi(match[1])
			Must(t, err)
			waited += samples
		}
		if waited < int(wait.Milliseconds()/3) {
			return fmt.Errorf("a thread that was blocked all the time has %d samples:\n%s", waited, stacks)
		}
		return nil
	})
}

func TestRunWaits(t *testing.T) {
	t.Parallel()
	// Each child spins until the shell sleeps, which on a busy machine may stand in the run queue for a while.
	const nap = `(until read -r _ _ state _ </proc/$$/stat && [ $state = S ]; do :; done; exec sleep 0.2); `
	states := RunRows(t, 0, "--event", "wait", "--", "sh", "-c", nap+nap+"exit")
	if states.Top().Method != "[sleep]" || states.Top().Samples < 760 {
		t.Errorf("a shell and its children did not each sleep for 400 ms:\n%s", states)
	}
}
