package main

import (
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

func condaPython(version string, extra bool) Release {
	return Release{version, func(t testing.TB) string { return need.Tool(t, "python-"+version, "python3") }, extra}
}

var pythons = []Release{
	condaPython("3.9", false), condaPython("3.10", true), condaPython("3.12", true), condaPython("3.13", true),
	condaPython("3.13t", true), condaPython("3.14", false), condaPython("3.14t", false),
	{"Debian's stripped 3.11", func(t testing.TB) string { return need.Program(t, "/usr/bin/python3.11") }, false},
	{"Debian's shared 3.11", func(t testing.TB) string {
		return BuildWorkload(t, "gcc", "native/embeds_python.c", "-fno-pie", "-no-pie", "-Wl,--no-as-needed", "-l:libpython3.11.so.1")
	}, true},
}

func TestPythonSplit(t *testing.T) {
	EachRelease(t, pythons, func(t *testing.T, python string) {
		script := WorkloadPath(t, "jit/shop.py")
		s := StartThenMount(t, "", python, script, "split").Finish()
		WantKnownSplit(t, s.Mount, script, [3]string{"Cart.total", "Cart.tax", "Cart.ship"})
		wantOfStacks(t, s.Read("stacks"), `Cart\.t`, `^_start;.*;<module>@shop.py;split;Cart\.t`, 99)
		if status := s.JITStatus(); status["source"] != "cpython" || !strings.HasPrefix(status["version"], "3.") {
			t.Errorf("jit/PID/status has %v", status)
		}
	})
}

func TestPythonUnderChurn(t *testing.T) {
	EachRelease(t, pythons, func(t *testing.T, python string) {
		WantRightNamesUnderChurn(t, StartThenMount(t, "", python, WorkloadPath(t, "jit/shop.py"), "churn").Finish().Mount)
	})
}

func TestPythonDeep(t *testing.T) {
	EachRelease(t, pythons, func(t *testing.T, python string) {
		s := mountRoomy(t, python, WorkloadPath(t, "jit/shop.py"), "deep").Finish()
		WantDeepStacks(t, s.Mount, "descend", "spin", 900)
	})
}

func TestPythonAmongNativeFrames(t *testing.T) {
	EachRelease(t, pythons, func(t *testing.T, python string) {
		stacks := StartThenMount(t, "", python, WorkloadPath(t, "jit/shop.py"), "mixed").Finish().Read("stacks")
		const fromMain = `^_start;.*;<module>@shop.py;mixed;`
		for among, want := range map[string]string{
			`;key;`:        fromMain + `(.*sort.*;)?key;spin`,
			`;numbers;`:    fromMain + `numbers;spin`,
			`;fetches;`:    fromMain + `run;.*BaseEventLoop._run_once;Handle._run;.*serves;fetches;spin`,
			`init__;spin`:  fromMain + `Order.__init__;spin`,
			`;会计;`:         fromMain + `会计;spin`,
			`;in_child;`:   fromMain + `in_child;spin`,
			`;deflate[; ]`: `^[^\[].*;Thread.run;compresses;.*deflate`,
		} {
			wantOfStacks(t, stacks, among, want, 97)
		}
	})
}

func TestPythonAmongManyThreads(t *testing.T) {
	EachRelease(t, pythons, func(t *testing.T, python string) {
		s := StartThenMount(t, "", python, WorkloadPath(t, "jit/shop.py"), "crowded").Finish()
		wantOfStacks(t, s.Read("stacks"), `;spin`, `^[^\[].*;Thread.run;in_crowd;spin`, 99)
		if named, problem := s.Int("under/in_crowd/samples"), s.JITStatus()["problem"]; named < 200 || problem != "" {
			t.Errorf("%d of about 300 samples are named, and the problem is %q", named, problem)
		}
	})
}

func TestPythonInOtherEvents(t *testing.T) {
	t.Parallel()
	// At this rate the clock's program interrupts the tracepoint's many times.
	s := StartThenMount(t, "hz = 4999", need.Tool(t, "python-3.14", "python3"), WorkloadPath(t, "jit/shop.py"), "events")
	s.Ctl("new w wait pid=%d", s.Child.PID)
	s.Ctl("new o syscalls:sys_enter_openat pid=%d", s.Child.PID)
	s.Finish()
	if waited := s.Int("counters/w/under/sleeps/samples"); waited < 190 {
		t.Errorf("sleeps waited for %d ms, want 200:\n%s", waited, s.Read("counters/w/stacks"))
	}
	if opened := s.Int("counters/o/under/opens/samples"); opened != 200 {
		t.Errorf("opens opened %d files, want 200:\n%s", opened, s.Read("counters/o/stacks"))
	}
}

func TestPythonWithACorruptFrame(t *testing.T) {
	t.Parallel()
	s := StartThenMount(t, "", need.Tool(t, "python-3.14", "python3"), WorkloadPath(t, "jit/shop.py"), "corrupt").Finish()
	wantOfStacks(t, s.Read("stacks"), `\bspin\b`, `^\[truncated\];\[unknown\];spin`, 100)
	if problem := s.JITStatus()["problem"]; !strings.Contains(problem, "corrupt") {
		t.Errorf("the problem is %q", problem)
	}
}

func TestAnExecEndsTheWalker(t *testing.T) {
	t.Parallel()
	s := StartThenMount(t, "", need.Tool(t, "python-3.14", "python3"), WorkloadPath(t, "jit/shop.py"), "execs").Finish()
	if methods := s.Rows("methods"); strings.Contains(methods.String(), "patched build") || TotalShare(methods, "execs") == 0 {
		t.Errorf("want Python's functions, and no note on the build:\n%s", methods)
	}
}

func TestPythonNeedsBPFAndJIT(t *testing.T) {
	t.Parallel()
	python, script := need.Tool(t, "python-3.14", "python3"), WorkloadPath(t, "jit/shop.py")
	t.Run("bpf=off", func(t *testing.T) {
		methods := StartThenMount(t, "bpf = 'off'", python, script, "deep").Finish().Rows("methods")
		wantNote(t, methods, "the counter has bpf=off; without that, start python with -X perf")
		if TotalShare(methods, "spin") > 0 || TotalShare(methods, "_PyEval_EvalFrameDefault") < 90 {
			t.Errorf("want only native frames:\n%s", methods)
		}
	})
	t.Run("the advice works", func(t *testing.T) {
		s := StartThenMount(t, "bpf = 'off'", python, script, "deep")
		Must(t, s.Try("counters/default/ctl", "set bpf=auto"))
		if methods := s.Finish().Rows("methods"); TotalShare(methods, "spin") < 90 || strings.Contains(methods.String(), "BPF") {
			t.Errorf("want Python's functions, and no note on BPF:\n%s", methods)
		}
	})
	t.Run("jit=off", func(t *testing.T) {
		s := StartThenMount(t, "", python, script, "deep")
		s.Ctl("set jit=off")
		if methods := s.Finish().Rows("methods"); TotalShare(methods, "spin") > 0 {
			t.Errorf("want only native frames:\n%s", methods)
		}
	})
}
