package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/proffs/proffs/testdata/need"
)

// gated is a workload that has said "ready", and waits for a line.
type gated struct {
	*Child
	input io.WriteCloser
}

func startGated(t testing.TB, cmd *exec.Cmd) gated {
	t.Helper()
	input, err := cmd.StdinPipe()
	Must(t, err)
	g := gated{StartChild(t, cmd), input}
	g.AwaitOutput("ready\n")
	return g
}

func (g gated) say(line string) {
	g.t.Helper()
	_, err := fmt.Fprintln(g.input, line)
	Must(g.t, err)
}

// finish lets the workload run to its end.
func (g gated) finish() {
	g.t.Helper()
	g.say("")
	g.Wait()
}

func buildShared(t testing.TB, source string, flags ...string) string {
	t.Helper()
	return BuildWorkload(t, "gcc", "shared/"+source, append([]string{"-O1", "-pthread"}, flags...)...)
}

// accounted is a counter's samples plus those that it says it lost.
func accounted(t testing.TB, m *Mount, counter string) (samples, lost int64) {
	t.Helper()
	status := m.Status("counters/" + counter + "/status")
	samples, badSamples := strconv.ParseInt(status["samples"], 10, 64)
	lost, badLost := strconv.ParseInt(status["lost"], 10, 64)
	Must(t, errors.Join(badSamples, badLost))
	return samples, lost
}

// The workers of calls.c.
const callers = 64

// It runs alone, since a daemon that is kept from its CPU loses records.
func TestTracepointsAndUprobesCountEveryCall(t *testing.T) {
	program := buildShared(t, "calls.c")
	calls := startGated(t, exec.Command(program, "100"))
	m := MountOn(t, calls.PID)
	counters := []struct {
		name, definition, caller string
		want                     int64
	}{
		{"writes", "syscalls:sys_enter_write", "syscall", callers * 100},
		{"some", "syscalls:sys_enter_write 'filter=fd == 98'", "syscall", callers * 25},
		{"rest", `syscalls:sys_enter_write filter="fd != 98 && count < 1" count-only`, "", callers * 75},
		{"probe", "uprobe:" + program + ":probed", "probed", callers * 100},
		{"bare", "uprobe:" + program + ":worker count-only", "", callers},
	}
	for _, c := range counters {
		m.Ctl("new %s %s pid=%d", c.name, c.definition, calls.PID)
	}
	calls.finish() // which fails if a fork or a thread does
	for _, c := range counters {
		if got := m.Int("counters/" + c.name + "/count"); got != c.want {
			t.Errorf("%s counted %d, want %d", c.definition, got, c.want)
		}
		if c.caller == "" {
			continue
		}
		if samples, lost := accounted(t, m, c.name); samples+lost != c.want {
			t.Errorf("%s has %d samples and %d lost, want %d in all", c.definition, samples, lost, c.want)
		}
		if methods := m.Rows("counters/" + c.name + "/methods"); Share(methods, c.caller) < 95 || TotalShare(methods, "worker") < 95 {
			t.Errorf("%s is not in %s under worker:\n%s", c.definition, c.caller, methods)
		}
	}
}

func TestRunCountsProbedCalls(t *testing.T) {
	t.Parallel()
	program := buildShared(t, "calls.c")
	session := RunSaved(t, 0, "--event", "uprobe:"+program+":probed", "--", program, "20")
	if got, want := strings.TrimSpace(session.Read("counters/default/count")), fmt.Sprint(callers*20); got != want {
		t.Errorf("counted %s, want %s", got, want)
	}
}

// A few tracepoints add an amount rather than 1, as this one does nanoseconds.
// It floods the machine, so it runs alone.
func TestTracepointThatAddsAnAmount(t *testing.T) {
	calls := startGated(t, exec.Command(buildShared(t, "calls.c"), "flood", "200000"))
	m := MountOn(t, calls.PID)
	m.Ctl("new ran sched:sched_stat_runtime stacks=off pid=%d", calls.PID)
	calls.finish()
	if count, value := m.Int("counters/ran/count"), m.Int("counters/ran/value"); count < 1e6 || value != count {
		t.Errorf("count is %d and value %d, want the same millions", count, value)
	}
}

func TestEventsWithAndWithoutTracefsMounted(t *testing.T) {
	t.Parallel()
	if !InOwnNamespace(t) {
		return
	}
	const tracefs = "/sys/kernel/tracing"
	program := buildShared(t, "calls.c")
	for _, filesystem := range []string{"tmpfs", "tracefs"} { // the first hides any that the machine has
		Must(t, syscall.Mount(filesystem, tracefs, filesystem, 0, ""))
		calls := startGated(t, exec.Command(program, "4"))
		m := MountOn(t, calls.PID)
		listed := strings.Join(strings.Fields(m.Read("events")), " ")
		for _, row := range []string{"tracepoint sched:sched_switch", "uprobe uprobe:PATH:SYMBOL", "wait wait"} {
			if !strings.Contains(listed, row) {
				t.Errorf("with %s, events lacks %q", filesystem, row)
			}
		}
		m.Ctl("new writes syscalls:sys_enter_write count-only pid=%d", calls.PID)
		m.Ctl("new probe uprobe:%s:probed count-only", program)
		calls.finish()
		if writes, probed := m.Int("counters/writes/count"), m.Int("counters/probe/count"); writes != callers*4 || probed != writes {
			t.Errorf("with %s: %d writes and %d calls, want %d of each", filesystem, writes, probed, callers*4)
		}
		m.Unmount()
	}
}

func TestNoProbeIsLeftBehind(t *testing.T) {
	t.Parallel()
	program := buildShared(t, "calls.c")
	calls := startGated(t, exec.Command(program, "4"))
	m := MountOn(t, calls.PID)
	expect := func(when string, daemon, want int) {
		t.Helper()
		list := StartChild(t, exec.Command(need.Program(t, "unshare"), "--mount", "sh", "-c",
			`mount -t tracefs none "$0" && cat "$0/uprobe_events"`, OpenDir(t)))
		list.Wait()
		if got := strings.Count(list.Output(), fmt.Sprintf("p:proffs_%d_", daemon)); got != want {
			t.Errorf("%s the daemon has %d probes, want %d:\n%s", when, got, want, list.Output())
		}
	}
	define := fmt.Sprintf("new probe uprobe:%s:probed pid=%d", program, calls.PID)
	for _, step := range []struct {
		command string
		probes  int
	}{
		{define + " paused", 0}, {"start probe", 1}, {"stop", 0}, {"start", 1}, {define + " period=2 replace", 1}, {"delete probe", 0},
	} {
		m.Ctl("%s", step.command)
		expect("after "+step.command, m.Daemon.PID, step.probes)
	}
	if m.Try("ctl", define+" filter=nonsense") == nil {
		t.Error("a bad filter was taken")
	}
	expect("after a refusal", m.Daemon.PID, 0)

	m.Ctl("%s", define)
	m.Unmount()
	expect("after its exit", m.Daemon.PID, 0)

	m.Remount()
	m.Ctl("%s", define)
	killed := m.Daemon
	expect("before kill -9", killed.PID, 1)
	killed.Kill()
	m.Remount()
	expect("after kill -9 and a mount", killed.PID, 0)
	calls.finish()
}

func TestEventRefusals(t *testing.T) {
	t.Parallel()
	program := buildShared(t, "calls.c")
	calls := startGated(t, exec.Command(program, "4"))
	m := MountOn(t, calls.PID)
	type refused struct {
		definition string
		errno      syscall.Errno
		says       string
	}
	cases := []refused{
		{"sched:sched_swich", syscall.ENOENT, "did you mean sched:sched_switch"},
		{"sched_switch", syscall.ENOENT, "did you mean sched:sched_switch"},
		{"sched:sched_switch filter=prev_pd==1", syscall.EINVAL, "did you mean prev_pid"},
		{"sched:sched_switch 'filter=prev_pid =='", syscall.EINVAL, "prev_comm, prev_pid"},
		{"sched:sched_switch filter=prev_pid == 1", syscall.EINVAL, "needs quotes"},
		{"sched:sched_switch kernel=off", syscall.EINVAL, "would count nothing"},
		{"page-faults filter=x", syscall.EINVAL, "filter is for tracepoints"},
		{"uprobe:" + program + ":probd", syscall.ENOENT, "did you mean probed"},
		{"uprobe:" + program + "x:probed", syscall.ENOENT, "there is no file"},
		{"uprobe:" + WorkloadPath(t, "shared/calls.c") + ":probed", syscall.EINVAL, "not a readable ELF file"},
		{"uprobe:/dev/null:probed", syscall.EINVAL, "not a regular file"},
		{"uprobe:" + m.Path("help") + ":probed", syscall.EINVAL, "on this very mount"},
		{"wait hz=10", syscall.EINVAL, "every switch"},
	}
	if _, err := os.Stat("/sys/bus/event_source/devices/kprobe"); err != nil {
		cases = append(cases, refused{"kprobe:vfs_read", syscall.EOPNOTSUPP, "CONFIG_KPROBE_EVENTS"})
	} else {
		cases = append(cases, refused{"kprobe:vfs_raed", syscall.ENOENT, "vfs_read"})
	}
	before := m.Read("ctl")
	for _, c := range cases {
		err := m.Try("ctl", fmt.Sprintf("new bad %s pid=%d", c.definition, calls.PID))
		if !errors.Is(err, c.errno) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %v, want %v and %q", c.definition, err, c.errno, c.says)
		}
	}
	if after := m.Read("ctl"); after != before {
		t.Errorf("refused commands changed the state to:\n%s", after)
	}
}

// It floods the machine, so it runs alone.
func TestFloodKeepsItsCountAndShowsItsLoss(t *testing.T) {
	flood := hold(t, buildShared(t, "calls.c"), "endless", "2000000")
	m := MountOn(t, flood.PID)
	m.Ctl("new flood syscalls:sys_enter_getppid stacks=off ring=16K pid=%d", flood.PID)
	flood.say("")
	// The flood goes on until the daemon has answered in the middle of it.
	rounds := 0
	Eventually(t, "commands are answered during the flood", func() bool {
		m.Ctl("new faults page-faults paused pid=%d", os.Getpid())
		m.Ctl("delete faults")
		rounds++
		return m.Int("samples") > 0 && rounds >= 2 && strings.Contains(flood.Output(), "enough\n")
	})
	flood.finish()
	var total int64
	_, err := fmt.Sscanf(flood.Output(), "ready\nenough\nmade %d", &total)
	Must(t, err)
	samples, lost := accounted(t, m, "flood")
	if count := m.Int("counters/flood/count"); count != total || samples+lost != total || lost == 0 {
		t.Errorf("count %d, samples %d, lost %d; want %d, and some lost", count, samples, lost, total)
	}
	if report := m.Read("counters/flood/methods"); !strings.Contains(report, fmt.Sprintf("# %d samples were lost, as they came faster", lost)) {
		t.Errorf("no note of the loss:\n%s", report)
	}
}

// BenchmarkEventCost gives the time for each call of a program that does nothing but make the counted call.
func BenchmarkEventCost(b *testing.B) {
	program := buildShared(b, "calls.c")
	const tracepoint = "syscalls:sys_enter_getppid"
	for _, c := range []struct{ name, definition string }{
		{"none", tracepoint + " paused"},
		{"count-only", tracepoint + " count-only"},
		{"period=1000", tracepoint + " period=1000"},
		{"stacks=off", tracepoint + " stacks=off"},
		{"stacks", tracepoint},
		{"uprobe-count-only", "uprobe:" + program + ":ask_parent count-only"},
	} {
		b.Run(c.name, func(b *testing.B) {
			flood := startGated(b, exec.Command(program, "flood", fmt.Sprint(b.N)))
			m := MountOn(b, flood.PID)
			m.Ctl("new flood %s pid=%d", c.definition, flood.PID)
			b.ResetTimer()
			flood.say("")
			var slowest time.Duration
			for ; !flood.Exited(); time.Sleep(20 * time.Millisecond) {
				start := time.Now()
				m.Ctl("start default")
				m.Int("samples")
				slowest = max(slowest, time.Since(start))
			}
			b.StopTimer()
			if count := m.Int("counters/flood/count"); count != int64(b.N) && c.name != "none" {
				b.Errorf("counted %d of %d", count, b.N)
			}
			_, lost := accounted(b, m, "flood")
			cpu := flood.cmd.ProcessState.UserTime() + flood.cmd.ProcessState.SystemTime()
			b.ReportMetric(float64(cpu)/float64(b.N), "cpu-ns/op")
			b.ReportMetric(100*float64(lost)/float64(b.N), "%lost")
			b.ReportMetric(float64(slowest.Milliseconds()), "slowest-answer-ms")
		})
	}
}
