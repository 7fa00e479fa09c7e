package main

import (
	"errors"
	"math"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func buildC(t *testing.T, source string, flags ...string) string {
	t.Helper()
	return BuildWorkload(t, "gcc", "native/"+source, append([]string{"-O2"}, flags...)...)
}

// held is a gated workload that runs to its end once its input is closed.
type held struct{ gated }

func hold(t *testing.T, argv ...string) held {
	t.Helper()
	return held{startGated(t, exec.Command(argv[0], argv[1:]...))}
}

// step lets the workload go on until it says the text.
func (h held) step(text string) {
	h.t.Helper()
	h.say("")
	h.AwaitOutput(text)
}

// finish lets the workload run to its end.
func (h held) finish() {
	h.t.Helper()
	if err := h.input.Close(); !errors.Is(err, os.ErrClosed) { // it is closed for us if the workload has ended
		Must(h.t, err)
	}
	h.Wait()
}

func wantNear(t *testing.T, table Table, what string, got, want, points float64) {
	t.Helper()
	if math.Abs(got-want) > points {
		t.Errorf("%s is %.1f%%, want %.0f%% within %.0f points\n%s", what, got, want, points, table)
	}
}

// userShare is a label's share of the samples outside the kernel, whose own grows with how often a busy machine interrupts the workload.
func userShare(table Table, label string) float64 {
	outsideKernel := 100.0
	for _, r := range table.Rows {
		if r.Image == "[kernel]" {
			outsideKernel -= r.Pct
		}
	}
	return 100 * Share(table, label) / max(outsideKernel, 1)
}

func wantMostly(t *testing.T, table Table, label string) {
	t.Helper()
	if userShare(table, label) < 85 || Share(table, label) < 50 {
		t.Errorf("want nearly all samples in %s\n%s", label, table)
	}
}

func wantNone(t *testing.T, table Table, labels ...string) {
	t.Helper()
	for _, label := range labels {
		if Share(table, label)+TotalShare(table, label) > 0 {
			t.Errorf("want no samples in %s\n%s", label, table)
		}
	}
}

// stackShare is the percentage of the samples of a stacks file whose stack matches.
func stackShare(t *testing.T, stacks, pattern string) float64 {
	t.Helper()
	matcher := regexp.MustCompile(pattern)
	var matched, all float64
	for line := range strings.Lines(stacks) {
		cut := strings.LastIndexByte(line, ' ')
		samples, err := strconv.ParseFloat(strings.TrimSpace(line[cut:]), 64)
		Must(t, err)
		if all += samples; matcher.MatchString(line[:cut]) {
			matched += samples
		}
	}
	if all == 0 {
		t.Fatal("there are no stacks")
	}
	return 100 * matched / all
}

func wantStacks(t *testing.T, stacks, pattern string) {
	t.Helper()
	if share := stackShare(t, stacks, pattern); share < 90 {
		t.Errorf("%.1f%% of the stacks match %s\n%s", share, pattern, stacks)
	}
}

func TestKnownShares(t *testing.T) {
	t.Parallel()
	type names struct{ heavy, middle, light, main string }
	c := names{"heavy", "middle", "light", "main"}
	golang := names{"main.(*cart).heavy", "main.middle", "main.light", "main.main"}
	for label, w := range map[string]struct {
		compiler, source, flags string
		names
	}{
		"C":           {"gcc", "shares.c", "-O2", c},
		"C static":    {"gcc", "shares.c", "-O2 -static", c},
		"C++":         {"g++", "shares.cc", "-O2", names{"shop::Cart<int>::heavy", "shop::middle", "shop::Price::operator()", "main"}},
		"Go":          {"go", "goshares", "", golang},
		"Go stripped": {"go", "goshares", "-ldflags=-s -buildmode=pie", golang},
		"Rust":        {"rustc", "shares.rs", "-O", names{"shares::Cart::heavy", "shares::middle", "shares::light", "shares::main"}},
	} {
		t.Run(label, func(t *testing.T) {
			methods := RunRows(t, 0, "--", BuildWorkload(t, w.compiler, "native/"+w.source, strings.Fields(w.flags)...))
			worst := 0.0
			for name, want := range map[string][2]float64{w.heavy: {50, 50}, w.middle: {20, 50}, w.light: {30, 30}, w.main: {0, 100}} {
				wantNear(t, methods, name, userShare(methods, name), want[0], 3)
				wantNear(t, methods, "the total of "+name, TotalShare(methods, name), want[1], 3)
				worst = max(worst, math.Abs(userShare(methods, name)-want[0]), math.Abs(TotalShare(methods, name)-want[1]))
			}
			t.Logf("the largest error is %.2f points", worst)
		})
	}
}

func TestWholeStacks(t *testing.T) {
	t.Parallel()
	const noTables = "-fno-asynchronous-unwind-tables -fno-unwind-tables -fno-omit-frame-pointer"
	for label, c := range map[string]struct{ flags, mode, want string }{
		"through libc":              {"", "libc", `^_start;.*;main;sorts;.*qsort.*;compare;leaf`},
		"through a signal frame":    {"", "signal", `^_start;.*;main;raises;raise;.*;handler;leaf`},
		"into the kernel":           {"", "kernel", `^_start;.*;main;reads;read;.*do_syscall_64;.*vfs_read`},
		"by frame pointers":         {noTables, "shallow", `^_start;.*;main(;recurses){3};leaf`},
		"from a leaf with no frame": {noTables, "frameless", `;main;calls_frameless(;frameless)?$`},
		"deeper than the copy":      {"", "deep", `^\[truncated\](;recurses){10,20};leaf`},
		"beyond it by pointers":     {"-fno-omit-frame-pointer", "deep", `;main(;recurses){40};leaf`},
	} {
		t.Run(label, func(t *testing.T) {
			program := buildC(t, "stacks.c", strings.Fields(c.flags)...)
			wantStacks(t, RunSaved(t, 0, "--bpf", "off", "--", program, c.mode).Read("stacks"), c.want)
			if c.mode != "deep" { // TestDeepNativeStacks has that
				wantStacks(t, RunSaved(t, 0, "--bpf", "on", "--", program, c.mode).Read("stacks"), c.want)
			}
		})
	}
}

func TestStackOptions(t *testing.T) {
	t.Parallel()
	program := buildC(t, "stacks.c", "-fno-omit-frame-pointer")
	shell := hold(t, "sh", "-c", `echo ready; read go; exec "$0" shallow`, program)
	m := MountOn(t, shell.PID)
	wants := map[string]string{
		"stacks=fp":        `;main(;recurses){3};leaf`,
		"stacks=off":       `^leaf$`,
		"depth=2":          `^\[truncated\];recurses;leaf$`,
		"stack-bytes=1024": `^\[truncated\].*;leaf`,
	}
	counter := strings.NewReplacer("=", "-")
	for option := range wants {
		m.Ctl("new %s cpu-clock hz=499 pid=%d %s", counter.Replace(option), shell.PID, option)
	}
	shell.finish()
	for option, want := range wants {
		wantStacks(t, m.Read("counters/"+counter.Replace(option)+"/stacks"), want)
	}
	// Five counters have each reported the exec.
	if programs := m.Rows("process/stacks/processes"); len(programs.Rows) != 1 {
		t.Errorf("want one process\n%s", programs)
	}
}

func TestAChainOfFramePointersThatEndsEarlyIsMarked(t *testing.T) {
	t.Parallel()
	shell := hold(t, "sh", "-c", `echo ready; read go; exec "$0" shallow`, buildC(t, "stacks.c", "-fomit-frame-pointer"))
	m := MountWith(t, Setup{PIDs: []int{shell.PID}, Options: "hz = 999\nstacks = 'fp'"})
	shell.finish()
	wantStacks(t, m.Read("method/leaf/stacks"), `^\[truncated\];`)
}

func TestAShortProgramIsNamed(t *testing.T) {
	t.Parallel()
	program := buildC(t, "named.c", "-DNAME=brief", "-DMS=50")
	shell := hold(t, "sh", "-c", `echo ready; read go; "$0"`, program)
	m := MountWith(t, Setup{PIDs: []int{shell.PID}})
	shell.finish()
	methods := m.Rows("process/named/methods")
	if TotalShare(methods, "brief") < 50 {
		t.Errorf("want brief\n%s", methods)
	}
}

func TestSeparateDebugFiles(t *testing.T) {
	t.Parallel()
	for label, place := range map[string]string{
		"debuglink": `objcopy --add-gnu-debuglink=p.debug "$0"; mkdir "${0%/*}/.debug"; mv p.debug "${0%/*}/.debug"`,
		"debug_dirs": `id=$(readelf -n "$0" | sed -n 's/.*Build ID: //p'); mkdir -p .build-id/${id:0:2}
			mv p.debug .build-id/${id:0:2}/${id:2}.debug`,
		"MiniDebugInfo": `xz p.debug; objcopy --add-section .gnu_debugdata=p.debug.xz "$0"`,
	} {
		t.Run(label, func(t *testing.T) {
			program, dir := buildC(t, "named.c", "-DNAME=only_in_debug_file"), OpenDir(t)
			prepare := exec.Command("bash", "-ec", `objcopy --only-keep-debug "$0" p.debug; strip "$0"; `+place, program)
			prepare.Dir = dir
			StartChild(t, prepare).Wait()
			workload := hold(t, program, "wait")
			m := MountWith(t, Setup{PIDs: []int{workload.PID}, Options: "hz = 999", Config: "debug_dirs = ['" + dir + "']"})
			workload.finish()
			wantMostly(t, settledRows(t, m, "methods"), "only_in_debug_file")
		})
	}
}
