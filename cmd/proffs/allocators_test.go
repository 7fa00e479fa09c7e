package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/proffs/proffs/testdata/need"
)

// At period=1 every allocation is a sample, so the bytes are exact.
func TestEachAllocationCountsOnce(t *testing.T) {
	t.Parallel()
	const pair, page = 3_000_100, 64 << 10
	held := map[string]int64{
		"by_malloc": pair, "by_calloc": pair, "by_realloc_of_null": pair, "by_reallocarray": pair, "by_posix_memalign": pair,
		"by_aligned_alloc": pair, "by_memalign": pair, "grows": 9_000_000, "maps_and_keeps_half": 32 * page, "remaps": 16 * page,
	}
	allocated := maps.Clone(held)
	maps.Copy(allocated, map[string]int64{"grows": 10_000_100, "frees": pair, "maps_and_keeps_half": 64 * page, "remaps": 17 * page})
	for _, l := range linkages {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			program, libraries := l.build(t, "gcc", "mallocs.c")
			child := startOn(t, libraries, program, "family")
			m := mountMemory(t, child.PID, "period=1", "alloc", "heap")
			child.work()
			for counter, want := range map[string]map[string]int64{"alloc": allocated, "heap": held} {
				if diff := cmp.Diff(want, ownBytes(m, counter)); diff != "" {
					t.Errorf("%s (-want +got):\n%s", counter, diff)
				}
				if methods := m.Rows("counters/" + counter + "/methods"); TotalShare(methods, "main") < 99.9 {
					t.Errorf("%s has stacks that are cut:\n%s", counter, methods)
				}
			}
			child.finish()
		})
	}
}

func TestOperatorNewCountsOnceAndMayThrow(t *testing.T) {
	t.Parallel()
	held := map[string]int64{"by_new": 100, "by_new_array": 3_000_000, "by_nothrow_new": 100, "by_aligned_new": 512}
	allocated := maps.Clone(held)
	allocated["deletes"] = 3_000_612
	for _, l := range linkages {
		if l.musl {
			continue
		}
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			program, libraries := l.build(t, "g++", "news.cc")
			exceptions := map[bool]int64{true: 5}[l.name != "mimalloc"] // Debian's aborts where it should throw
			child := startOn(t, libraries, program, fmt.Sprint(exceptions))
			m := mountMemory(t, child.PID, "period=1", "alloc", "heap")
			if caught := child.work(); caught != exceptions {
				t.Errorf("it caught %d exceptions", caught)
			}
			for counter, want := range map[string]map[string]int64{"alloc": allocated, "heap": held} {
				got := ownBytes(m, counter)
				delete(got, "__cxa_allocate_exception")
				delete(got, "search_object") // a static program's index of its unwind tables
				if diff := cmp.Diff(want, got); diff != "" {
					t.Errorf("%s (-want +got):\n%s", counter, diff)
				}
				if status := m.Read("counters/" + counter + "/status"); strings.Contains(status, "probes") {
					t.Errorf("%s:\n%s", counter, status)
				}
			}
			child.finish()
		})
	}
}

func wantByteSplit(t *testing.T, methods Table, prefix string) {
	t.Helper()
	for name, want := range map[string]float64{"seventy": 70, "twenty": 20, "ten": 10} {
		wantNear(t, methods, name, Share(methods, prefix+name), want, 3)
	}
}

func TestAllocSplitsTheBytesOfC(t *testing.T) {
	t.Parallel()
	child := startMallocs(t, "split", "50")
	m := mountMemory(t, child.PID, "period=8K", "alloc")
	total := child.work()
	wantByteSplit(t, m.Rows("counters/alloc/methods"), "")
	wantBytes(t, "alloc", m.Int("counters/alloc/value"), total, 5)
}

// The program allocates from its first moment, and is gone in a fraction of a second.
func TestAllocSplitsTheBytesOfRust(t *testing.T) {
	t.Parallel()
	program := BuildWorkload(t, "rustc", "allocators/boxes.rs", "-O", "-Cstrip=debuginfo", "-Clink-arg=-Wl,-rpath,"+privateLibraries(t))
	s := RunSaved(t, 0, "--event", "alloc", "--period", "8K", "--max-overhead", "100", "--", program)
	wantByteSplit(t, s.Rows("methods"), "boxes::")
}

func TestRunSeesTheFirstAllocation(t *testing.T) {
	t.Parallel()
	program := BuildWorkload(t, "gcc", "allocators/mallocs.c", "-O2", "-w", "-Wl,-rpath,"+privateLibraries(t))
	if got := strings.TrimSpace(RunSaved(t, 0, "--event", "heap", "--period", "1", "--", program, "family").Read("under/by_malloc/value")); got != "3000100" {
		t.Errorf("by_malloc holds %s bytes", got)
	}
}

func TestRunKeepsWhatThreadsHeldAtTheirExit(t *testing.T) {
	t.Parallel()
	program := BuildWorkload(t, "gcc", "allocators/mallocs.c", "-O2", "-w", "-Wl,-rpath,"+privateLibraries(t))
	methods := RunRows(t, 0, "--event", "heap", "--", program, "lingers", "200")
	if Share(methods, "lingers") < 99 || strings.Contains(fmt.Sprint(methods.Notes), "could not be given") {
		t.Errorf("\n%s", methods)
	}
}

func TestHeapDropsAProcessWhoseFirstThreadHasEnded(t *testing.T) {
	t.Parallel()
	child := startMallocs(t, "outlived")
	m := mountMemory(t, child.PID, "period=4K", "heap")
	child.work()
	Eventually(t, "its blocks are dropped, with the cause", func() bool {
		return m.Int("counters/heap/count") > 0 && m.Int("counters/heap/value") == 0 && strings.Contains(m.Read("log"), "first thread has ended")
	})
	child.finish()
}

func TestHeapFindsALeakAmongShortLivedBlocks(t *testing.T) {
	t.Parallel()
	child := startMallocs(t, "leak", "3")
	m := mountMemory(t, child.PID, "period=16K", "heap")
	leaked := child.work()
	if methods := m.Rows("counters/heap/methods"); Share(methods, "leaks") < 99.9 {
		t.Errorf("\n%s", methods)
	}
	wantBytes(t, "heap", m.Int("counters/heap/value"), leaked, 10)
}

func startAllocatingJava(t *testing.T, version string, args ...string) gated {
	t.Helper()
	java, _ := need.OwnJDK(t, version, OpenDir(t), "cp")
	// Under JDK 8's other collectors, the first compiler's code takes buffers with no report.
	return startOn(t, privateLibraries(t), append([]string{java, "-XX:+UseG1GC", "-Xmx256m", "-cp", JavaClasses(t), "Allocations"}, args...)...)
}

func TestAllocSplitsTheBytesOfJava(t *testing.T) {
	t.Parallel()
	// The largest objects are much smaller than a thread's buffer, a good part of one, or larger.
	sizes := []string{"10000", "100000", "3000000"}
	versions := need.JDKs()
	if os.Getenv("PROFFS_TEST_ALL") == "" {
		versions = []string{"8", "25", "17"}
	}
	for i, version := range versions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			const megabytes = 5000
			child := startAllocatingJava(t, version, "split", fmt.Sprint(megabytes), sizes[i%len(sizes)])
			m := mountMemory(t, child.PID, "", "alloc")
			child.work()
			methods := m.Rows("counters/alloc/methods")
			for _, want := range []struct {
				class, method string
				share         float64
			}{{"byte[]", "seventy", 70}, {"Allocations$Point", "twenty", 20}, {"long[]", "ten", 10}} {
				wantNear(t, methods, want.class, Share(methods, "[new "+want.class+"]"), want.share, 3)
				// Code that the JVM may have replaced before a busy daemon could read it is [unknown], never its caller.
				callers := m.Rows("counters/alloc/method/[new " + want.class + "]/callers")
				if named := Share(callers, "Allocations."+want.method); named < 25 || named+Share(callers, "[unknown]") < 99 {
					t.Errorf("%s:\n%s", want.class, callers)
				}
			}
			wantBytes(t, "alloc", m.Int("counters/alloc/value"), megabytes*1e6, 10)
			if !strings.Contains(fmt.Sprint(methods.Notes), "only Java objects") || Share(methods, "os::malloc") > 0 {
				t.Errorf("\n%s", methods)
			}
		})
	}
}

func TestHeapNamesTheJavaMethodThatLeaksBuffers(t *testing.T) {
	t.Parallel()
	child := startAllocatingJava(t, "17", "buffers", "50")
	m := mountMemory(t, child.PID, "", "heap")
	child.work()
	wantBytes(t, "leaksBuffers", m.Int("counters/heap/under/Allocations.leaksBuffers/value"), 50e6, 5)
}

func TestHeapNamesThePythonFunctionThatKeepsBytes(t *testing.T) {
	t.Parallel()
	child := startOn(t, privateLibraries(t), need.Program(t, "/usr/bin/python3.11"), WorkloadPath(t, "allocators/keeps.py"))
	m := mountMemory(t, child.PID, "", "heap")
	child.work()
	wantBytes(t, "keeps_large", m.Int("counters/heap/under/keeps_large/value"), 50e6, 1)
	if own := ownBytes(m, "heap"); own["[runtime heap]"] < 5e6 || m.Int("counters/heap/under/drops_large/value") > 0 {
		t.Errorf("\n%s", m.Read("counters/heap/stacks"))
	}
}

func TestHeapHasTheFramesOfInterpreters(t *testing.T) {
	t.Parallel()
	for method, argv := range map[string][]string{
		"Object#keeps": {"ruby3.1", "-e", `def keeps = "x" * 5_000_000
			$stdout.sync = true; puts "ready"; $stdin.gets; kept = Array.new(10) { keeps }; puts "done"; $stdin.gets`},
		"keeps_strings": {"php8.2", "-r", `function keeps_strings($n) { return str_repeat("x", $n); }
			echo "ready\n"; fgets(STDIN); for ($i = 0; $i < 10; $i++) $kept[] = keeps_strings(5000000); echo "done\n"; fgets(STDIN);`},
		"keepsBuffers": {"node", "-e", `const fs = require("fs"), kept = [], line = () => fs.readSync(0, Buffer.alloc(1))
			function keepsBuffers() { kept.push(new ArrayBuffer(5000000)) }
			fs.writeSync(1, "ready\n"); line(); for (let i = 0; i < 10; i++) keepsBuffers(); fs.writeSync(1, "done\n"); line(); kept.pop()`},
	} {
		t.Run(argv[0], func(t *testing.T) {
			t.Parallel()
			child := startOn(t, privateLibraries(t), append([]string{need.Program(t, argv[0])}, argv[1:]...)...)
			m := mountMemory(t, child.PID, "", "heap")
			child.work()
			var got int64
			for line := range strings.Lines(m.Read("counters/heap/stacks")) {
				var bytes int64
				if _, err := fmt.Sscan(line[strings.LastIndexByte(line, ' ')+1:], &bytes); err == nil && strings.Contains(line, method) {
					got += bytes
				}
			}
			if wantBytes(t, method, got, 50e6, 5); t.Failed() {
				t.Log(m.Read("counters/heap/stacks"))
			}
		})
	}
}

func TestHeapFollowsForkExecDlopenAndLongjmp(t *testing.T) {
	t.Parallel()
	program, libraries := withGlibc.build(t, "gcc", "mallocs.c")
	Must(t, os.Rename(BuildWorkload(t, "gcc", "allocators/plugin.c", "-O2", "-shared", "-fPIC"), libraries+"/plugin"))
	child := startOn(t, libraries, program, "travels")
	m := mountMemory(t, child.PID, "", "heap")
	child.say("")
	for _, step := range []string{"after_fork", "after_exec", "after_dlopen", "after_longjmp"} {
		if step == "after_exec" {
			child.say("") // it is ready again
		}
		Eventually(t, step+" holds a block", func() bool {
			child.say("a")
			return ownBytes(m, "heap")[step] > 0
		})
		if step == "after_exec" && ownBytes(m, "heap")["after_fork"] > 0 {
			t.Error("blocks have outlived an exec")
		}
		child.say(".")
	}
	child.AwaitOutput("done 0\n")
	Eventually(t, "the child's blocks are gone", func() bool { return m.Int("counters/heap/value") == 0 })
	child.finish()
}

func TestThreadsKeepTheirResultAndLeakNothing(t *testing.T) {
	t.Parallel()
	program, libraries := withGlibc.build(t, "gcc", "mallocs.c")
	want := startOn(t, libraries, program, "threads", "8").work()
	child := startOn(t, libraries, program, "threads", "8")
	m := mountMemory(t, child.PID, "period=32K", "alloc", "heap")
	if got := child.work(); got != want {
		t.Errorf("its result is %d, and %d without probes", got, want)
	}
	if own := ownBytes(m, "heap"); own["exchanges"] > 0 {
		t.Errorf("held: %v", own)
	}
	wantBytes(t, "alloc", m.Int("counters/alloc/value"), want*3/2, 10)
}

func TestASignalHandlerMayMapOnItsOwnStack(t *testing.T) {
	t.Parallel()
	child := startMallocs(t, "signals", "50")
	m := mountMemory(t, child.PID, "period=64K", "alloc")
	child.work()
	if own := ownBytes(m, "alloc"); own["maps_in_handler"] == 0 {
		t.Errorf("allocated: %v", own)
	}
	child.finish()
}

// A call that is in progress must survive the coming and going of its probes.
func TestProbesComeAndGoUnderBusyThreads(t *testing.T) {
	t.Parallel()
	program, libraries := withGlibc.build(t, "gcc", "mallocs.c")
	child := startOn(t, libraries, program, "endless", "3")
	m := mountMemory(t, child.PID, "period=1", "heap")
	child.say("")
	for range 3 {
		Eventually(t, "there are samples", func() bool { return m.Int("counters/heap/count") > 0 })
		m.Ctl("stop heap")
		// The threads share 16 blocks, and each may have two more in hand.
		if held := m.Int("counters/heap/under/exchanges/samples"); held > 16+2*3 {
			t.Errorf("%d blocks are held", held)
		}
		m.Ctl("reset heap")
		m.Ctl("start heap")
	}
	m.Daemon.Kill()
	if child.Exited() {
		t.Errorf("it has ended: %v", child.Ended())
	}
}

func TestProbesTouchOnlyTheTargetAndGoAway(t *testing.T) {
	t.Parallel()
	program, libraries := withGlibc.build(t, "gcc", "mallocs.c")
	child, bystander := startOn(t, libraries, program, "family"), startOn(t, libraries, program, "family")
	m := mountMemory(t, child.PID, "", "heap")
	wantProbes := func(when string, want bool) {
		t.Helper()
		if got, others := breakpoints(t, child.PID), breakpoints(t, bystander.PID); got > 0 != want || others > 0 {
			t.Errorf("%s, the target has %d breakpoints and the bystander %d", when, got, others)
		}
	}
	wantProbes("after new", true)
	m.Ctl("stop heap")
	wantProbes("after stop", false)
	m.Ctl("new brief alloc pid=%d for=100ms", child.PID)
	Eventually(t, "for= takes the probes out", func() bool { return breakpoints(t, child.PID) == 0 })
	m.Ctl("start heap")
	wantProbes("after start", true)
	m.Daemon.Signal(syscall.SIGKILL)
	m.Daemon.Ended()
	Eventually(t, "the kernel takes the probes out", func() bool { return breakpoints(t, child.PID) == 0 })
	child.work()
	child.finish()
}

func TestHeapFollowsTheMembersOfACgroup(t *testing.T) {
	t.Parallel()
	program, libraries := withGlibc.build(t, "gcc", "mallocs.c")
	child, bystander := startOn(t, libraries, program, "family"), startOn(t, libraries, program, "family")
	m := mountMemory(t, child.PID, "")
	inside, outside := newCgroup(t), newCgroup(t)
	m.Ctl("new heap heap cgroup=%s period=1 for=1h", inside.path)
	inside.adopt(child.PID)
	Eventually(t, "it has probes", func() bool {
		return m.Status("counters/heap/status")["time_running"] != "0" && breakpoints(t, child.PID) > 0
	})
	child.work()
	if own, others := ownBytes(m, "heap"), breakpoints(t, bystander.PID); own["by_malloc"] != 3_000_100 || others > 0 {
		t.Errorf("it holds %v, and the bystander has %d breakpoints", own, others)
	}
	outside.adopt(child.PID)
	Eventually(t, "it has neither probes nor blocks", func() bool { return breakpoints(t, child.PID) == 0 && m.Int("counters/heap/value") == 0 })
	child.Kill()
}

func TestMemoryEventsAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	stripped, libraries := linkage{flags: []string{"-static", "-s"}}.build(t, "gcc", "mallocs.c")
	child := startOn(t, libraries, stripped, "family")
	m := mountMemory(t, child.PID, "")
	for line, want := range map[string]string{
		fmt.Sprint("new h heap pid=", m.Daemon.PID): "puts no probes into itself",
		"new h heap":                             "need pid= or cgroup=",
		fmt.Sprint("new h heap pid=", child.PID): fmt.Sprint("no allocator was found in process ", child.PID),
	} {
		if err := m.Try("ctl", line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", line, err)
		}
	}
	if notes := RunRows(t, 0, "--event", "alloc", "--", stripped, "family").Notes; !strings.Contains(fmt.Sprint(notes), "no allocator was found") {
		t.Errorf("run has the notes %q", notes)
	}
	output, err := AsUser(65534, Proffs(t, "run", "--event", "heap", "--", stripped, "family")).CombinedOutput()
	if _, failed := errors.AsType[*exec.ExitError](err); !failed || !strings.Contains(string(output), "needs root, or CAP_BPF") {
		t.Errorf("with no privilege: %v: %s", err, output)
	}
}

func TestLostSamplesAndAFullMapLeaveNoLeak(t *testing.T) {
	t.Parallel()
	child := startMallocs(t, "crowd", "80")
	m := mountMemory(t, child.PID, "period=1 stacks=off ring=16M", "heap")
	m.Ctl("new small heap pid=%d period=1 max-overhead=100 for=1h ring=128K", child.PID)
	m.Daemon.Signal(syscall.SIGSTOP)
	child.work()
	m.Daemon.Signal(syscall.SIGCONT)
	for counter, note := range map[string]string{"heap": "samples were left out", "small": "samples were lost"} {
		methods, status := m.Rows("counters/"+counter+"/methods"), m.Status("counters/"+counter+"/status")
		if len(methods.Rows) > 0 || status["lost"] == "0" || !strings.Contains(fmt.Sprint(methods.Notes), note) {
			t.Errorf("%s has lost %s:\n%s", counter, status["lost"], methods)
		}
	}
}

func TestAllocWatchesPartOfTheTimeAndScalesUp(t *testing.T) {
	t.Parallel()
	child := startMallocs(t, "work", "1000000")
	m := mountMemory(t, child.PID, "max-overhead=5", "alloc")
	child.say("")
	Eventually(t, "the probes come out", func() bool { return breakpoints(t, child.PID) == 0 })
	before := m.Int("counters/alloc/samples")
	Eventually(t, "a later window has scaled samples", func() bool {
		samples := m.Int("counters/alloc/samples")
		return samples > before && m.Int("counters/alloc/value") > 2*samples*512<<10
	})
	if notes := m.Rows("counters/alloc/methods").Notes; !strings.Contains(fmt.Sprint(notes), "to stay within max-overhead=5") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestHeapStopsItselfWhenFreesCostTooMuch(t *testing.T) {
	t.Parallel()
	child := startMallocs(t, "loop", "1000000000")
	m := mountMemory(t, child.PID, "max-overhead=2", "heap")
	child.say("")
	Eventually(t, "it stops", func() bool { return m.Status("counters/heap/status")["state"] == "stopped" })
	if status := m.Status("counters/heap/status"); !strings.Contains(status["stop_reason"], "max-overhead=2") || status["overhead_pct"] == "0.0" {
		t.Errorf("status: %v", status)
	}
	Eventually(t, "the probes come out", func() bool { return breakpoints(t, child.PID) == 0 })
}
