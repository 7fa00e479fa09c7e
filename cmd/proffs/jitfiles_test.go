package main

// Runtimes that announce their code in a jitdump or a perf map: a toy JIT whose truth is known, Node and CPython.

import (
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/proffs/proffs/testdata/need"
)

func buildToyJIT(t *testing.T) string {
	return BuildWorkload(t, "gcc", "jit/toyjit.c", "-O2")
}

// removeJITFiles deletes what a process has left in /tmp, once the test is over.
func removeJITFiles(t *testing.T, pid int) {
	t.Cleanup(func() {
		os.Remove(fmt.Sprintf("/tmp/perf-%d.map", pid))
		os.Remove(fmt.Sprintf("/tmp/jit-%d.dump", pid))
	})
}

// runRuntime profiles a command, and removes the files that its runtime wrote.
func runRuntime(t *testing.T, uid int, command ...string) Session {
	t.Helper()
	s := RunSaved(t, uid, append([]string{"--"}, command...)...)
	for _, row := range s.Rows("processes").Rows {
		removeJITFiles(t, int(row.PID))
	}
	return s
}

// startHeld starts a command that waits to be released, so that it can be profiled from its start.
func startHeld(t *testing.T, command ...string) (child *Child, release func()) {
	t.Helper()
	cmd := exec.Command("sh", append([]string{"-c", `read go; exec "$@"`, "sh"}, command...)...)
	cmd.Dir = OpenDir(t)
	stdin, err := cmd.StdinPipe()
	Must(t, err)
	child = StartChild(t, cmd)
	removeJITFiles(t, child.PID)
	return child, func() {
		_, err := io.WriteString(stdin, "\n")
		Must(t, err)
	}
}

// toyVerdict counts the samples in the toy's code. Its log gives the address at which each function really ran.
type toyVerdict struct {
	right             map[string]float64
	marked, wrong, of float64
}

func judgeToy(t *testing.T, encoded, log string) toyVerdict {
	t.Helper()
	const spacing = 64
	truth := map[uint64]string{}
	for line := range strings.Lines(log) {
		var name string
		var entry uint64
		if _, err := fmt.Sscanf(line, "%s 0x%x", &name, &entry); err == nil {
			truth[entry/spacing] = name
		}
	}
	p, err := pprof.ParseData([]byte(encoded))
	Must(t, err)
	v := toyVerdict{right: map[string]float64{}}
	for _, sample := range p.Sample {
		for _, location := range sample.Location {
			want, generated := truth[location.Address/spacing]
			if !generated {
				continue
			}
			count := float64(sample.Value[0])
			switch v.of += count; location.Line[0].Function.Name {
			case want:
				v.right[want] += count
			case "[ambiguous]", "[unknown]":
				v.marked += count
			default:
				v.wrong += count
			}
		}
	}
	t.Logf("of %.0f samples: right %v, marked %.0f, wrong %.0f", v.of, v.right, v.marked, v.wrong)
	if v.of < 100 || v.wrong > 0 {
		t.Fatal("want samples, and no wrong name")
	}
	return v
}

// shareOfStacks is the percentage of the stacks with one method that also have a chain of callers before it, in order.
func shareOfStacks(t *testing.T, stacks, method string, callers ...string) float64 {
	t.Helper()
	var whole, all float64
	for line := range strings.Lines(stacks) {
		space := strings.LastIndexByte(line, ' ')
		count, err := strconv.Atoi(strings.TrimSpace(line[space+1:]))
		Must(t, err)
		frames := strings.Split(line[:space], ";")
		at := slices.Index(frames, method)
		if at < 0 {
			continue
		}
		missing := callers
		for _, frame := range frames[:at] {
			if len(missing) > 0 && frame == missing[0] {
				missing = missing[1:]
			}
		}
		if all += float64(count); len(missing) == 0 && frames[0] != "[truncated]" {
			whole += float64(count)
		}
	}
	t.Logf("%.0f of %.0f stacks with %s come through %v", whole, all, method, callers)
	return 100 * whole / max(all, 1)
}

func TestToyJITWithJitdump(t *testing.T) {
	t.Parallel()
	s := runRuntime(t, 0, buildToyJIT(t), "dump", "30", "60", "30", "10")
	v, stacks := judgeToy(t, s.Read("pprof"), s.Output), s.Read("stacks")
	for name, want := range map[string]float64{"alpha": 60, "beta": 30, "gamma": 10} {
		if got := 100 * v.right[name] / v.of; math.Abs(got-want) > 3 {
			t.Errorf("%s has %.1f%%, want %.0f%%", name, got, want)
		}
		if shareOfStacks(t, stacks, name, "main", "drive") < 90 {
			t.Errorf("stacks of %s lack callers:\n%.2000s", name, stacks)
		}
	}
	if v.marked > 0 {
		t.Error("with a jitdump, every sample should have a name")
	}
}

// It runs alone, since code is named only if the daemon reads it before it is replaced.
func TestToyJITWithMap(t *testing.T) {
	toy := buildToyJIT(t)
	t.Run("slow reuse is named", func(t *testing.T) {
		s := runRuntime(t, 0, toy, "map", "5", "200", "200", "200")
		if v := judgeToy(t, s.Read("pprof"), s.Output); v.marked > v.of/10 {
			t.Error("fewer than 90% of the samples are named")
		}
	})
	t.Run("fast reuse is never wrong", func(t *testing.T) {
		s := runRuntime(t, 0, toy, "map", "60", "18", "9", "3")
		judgeToy(t, s.Read("pprof"), s.Output)
		if notes := s.Rows("methods").Notes; !strings.Contains(strings.Join(notes, "\n"), "a perf map has no times") {
			t.Errorf("no note explains [ambiguous]: %q", notes)
		}
	})
}

func TestJitdumpTableUnwindsAFrameWithNoFramePointer(t *testing.T) {
	t.Parallel()
	s := runRuntime(t, 0, "env", "TOYJIT_TABLE=1", buildToyJIT(t), "dump", "1", "0", "300", "0")
	if stacks := s.Read("stacks"); shareOfStacks(t, stacks, "called_back", "_start", "main", "drive", "beta") < 95 {
		t.Errorf("stacks lack callers:\n%.2000s", stacks)
	}
}

// beta has no frame, so its caller is found only if the process's memory can be read too.
func TestJITWhoseMainThreadHasExited(t *testing.T) {
	t.Parallel()
	toy := buildToyJIT(t)
	for _, source := range []string{"map", "dump"} {
		t.Run(source, func(t *testing.T) {
			s := runRuntime(t, 0, "env", "TOYJIT_HEADLESS=1", toy, source, "1", "0", "400", "0")
			if stacks := s.Read("stacks"); shareOfStacks(t, stacks, "beta", "start_thread", "main", "drive") < 80 {
				t.Errorf("want beta and its callers:\n%.2000s", stacks)
			}
		})
	}
}

func TestJITMemoryFromFiles(t *testing.T) {
	t.Parallel()
	toy := buildToyJIT(t)
	for _, memory := range []string{"memfd", "zero"} {
		for _, source := range []string{"map", "dump"} {
			t.Run(memory+"/"+source, func(t *testing.T) {
				s := runRuntime(t, 0, "env", "TOYJIT_MEMORY="+memory, toy, source, "1", "300", "0", "0")
				if methods := s.Rows("image/[jit]/methods"); Share(methods, "alpha") < 70 {
					t.Errorf("\n%s\nof\n%s", methods, s.Rows("methods"))
				}
			})
		}
	}
}

func TestJITWithoutPrivilege(t *testing.T) {
	t.Parallel()
	toy := buildToyJIT(t)
	for _, source := range []string{"map", "dump"} {
		if s := runRuntime(t, 65534, toy, source, "1", "300", "0", "0"); Share(s.Rows("methods"), "alpha") < 70 {
			t.Errorf("%s:\n%s", source, s.Rows("methods"))
		}
	}
}

// The toy is PID 1 in its namespace, and its files are in a /tmp that nothing else sees and that ends with it.
// It runs alone, since code is named only if the daemon reads it before it is replaced.
func TestJITInsideNamespaces(t *testing.T) {
	toy, unshare := buildToyJIT(t), need.Program(t, "unshare")
	const script = `exec 3<"$0" && mount -t tmpfs none /tmp && cd /tmp && exec /proc/self/fd/3 "$@"`
	for _, source := range []string{"map", "dump"} {
		t.Run(source, func(t *testing.T) {
			s := runRuntime(t, 0, unshare, "--pid", "--fork", "--mount-proc", "sh", "-c", script, toy, source, "1", "300", "300", "300")
			if v := judgeToy(t, s.Read("pprof"), s.Output); v.marked > v.of/5 {
				t.Errorf("\n%s", s.Rows("methods"))
			}
		})
	}
}

func TestJITDirectory(t *testing.T) {
	t.Parallel()
	toy := buildToyJIT(t)
	for argument, source := range map[string]string{"map": "perfmap", "dump": "jitdump"} {
		t.Run(source, func(t *testing.T) {
			child, release := startHeld(t, toy, argument, "1", "100", "100", "100")
			m, dir := MountOn(t, child.PID), fmt.Sprint("jit/", child.PID)
			release()
			child.Wait()
			status := m.Status(dir + "/status")
			if status["source"] != source || status["regions"] != "3" || status["reused"] != "2" || status["problem"] != "" {
				t.Errorf("status %v", status)
			}
			if code := m.Rows(dir + "/code").Rows; len(code) != 1 || code[0].Method != "gamma" || code[0].Size != 256 ||
				code[0].Tier != "jit" || code[0].Samples == 0 || code[0].Samples > m.Int("method/gamma/samples") {
				t.Errorf("code:\n%s\nmethods:\n%s", m.Read(dir+"/code"), m.Read("methods"))
			}
			var loads []string
			for _, row := range m.Rows(dir + "/loads").Rows {
				loads = append(loads, row.Action+" "+row.Method)
			}
			if !slices.Equal(loads, []string{"load alpha", "load beta", "load gamma"}) {
				t.Errorf("loads %q", loads)
			}
			Eventually(t, "the daemon lets go of the files", func() bool { return !holdsJITFile(t, m, child.PID) })
		})
	}
}

func holdsJITFile(t *testing.T, m *Mount, pid int) bool {
	dir := fmt.Sprintf("/proc/%d/fd/", m.Daemon.PID)
	descriptors, err := os.ReadDir(dir)
	Must(t, err)
	return slices.ContainsFunc(descriptors, func(fd os.DirEntry) bool {
		target, _ := os.Readlink(dir + fd.Name()) // it may have been closed since
		return strings.HasSuffix(target, fmt.Sprintf("perf-%d.map", pid)) || strings.HasSuffix(target, fmt.Sprintf("jit-%d.dump", pid))
	})
}

func TestForeignMapIsExplained(t *testing.T) {
	t.Parallel()
	child, release := startHeld(t, buildToyJIT(t), "dump", "1", "200", "0", "0")
	m, path := MountOn(t, child.PID), fmt.Sprintf("/tmp/perf-%d.map", child.PID)
	Must(t, os.WriteFile(path, []byte("0 7fffffffffff planted\n"), 0o644))
	Must(t, os.Chown(path, 65534, 65534))
	release()
	child.Wait()
	if status := m.Status(fmt.Sprintf("jit/%d/status", child.PID)); !strings.Contains(status["problem"], "owner is user 65534") {
		t.Errorf("status %v", status)
	}
	if methods := m.Rows("methods"); Share(methods, "alpha") < 70 || Share(methods, "planted") > 0 {
		t.Errorf("\n%s", methods)
	}
}

// The toy has been running before the mount, and goes on while the setting changes.
func TestSetJITOff(t *testing.T) {
	t.Parallel()
	child, release := startHeld(t, buildToyJIT(t), "map", "1", "600000", "0", "0")
	release()
	Eventually(t, "the map has a line", func() bool {
		info, err := os.Stat(fmt.Sprintf("/tmp/perf-%d.map", child.PID))
		return err == nil && info.Size() > 0
	})
	m := MountOn(t, child.PID)
	for _, setting := range []string{"on", "off", "on"} {
		m.Ctl("set jit=%s", setting)
		m.Ctl("reset")
		Eventually(t, "there are samples", func() bool { return m.Int("samples") >= 200 })
		methods, on := m.Rows("methods"), setting == "on"
		if named := userShare(methods, "alpha"); on && named < 80 || !on && named > 0 {
			t.Errorf("jit=%s:\n%s", setting, methods)
		}
		if holdsJITFile(t, m, child.PID) != on || strings.Contains(strings.Join(methods.Notes, "\n"), "jit=") == on {
			t.Errorf("jit=%s: the map is open: %v; notes %q", setting, holdsJITFile(t, m, child.PID), methods.Notes)
		}
	}
}

// wantSplit checks that two methods have 70 and 30% of their joint total.
func wantSplit(t *testing.T, methods Table, larger, smaller string) {
	t.Helper()
	a, b := TotalShare(methods, larger), TotalShare(methods, smaller)
	t.Logf("%s has %.1f%% of the split", larger, 100*a/(a+b))
	if a+b < 60 || math.Abs(100*a/(a+b)-70) > 3 {
		t.Errorf("%s has %.1f%% and %s %.1f%%, want 70 to 30:\n%s", larger, a, smaller, b, methods)
	}
}

func wantNote(t *testing.T, table Table, part string) {
	t.Helper()
	if !strings.Contains(strings.Join(table.Notes, "\n"), part) {
		t.Errorf("no note has %q:\n%s", part, table)
	}
}

func TestNodeFiles(t *testing.T) {
	t.Parallel()
	node, script := need.Program(t, "node"), WorkloadPath(t, "jit/cart.js")
	for _, flag := range []string{"--perf-basic-prof", "--perf-prof"} {
		t.Run(flag, func(t *testing.T) {
			s, _ := runWithoutBPF(t, node, flag, "--interpreted-frames-native-stack", script, "2")
			wantSplit(t, s.Rows("methods"), "priceCart", "taxCart")
			if stacks := s.Read("stacks"); shareOfStacks(t, stacks, "fib", "node::Start", "(anonymous)@cart.js:1", "checkout") < 99 {
				t.Errorf("stacks lack callers:\n%.4000s", stacks)
			}
			if tiers := s.Rows("image/[jit]/method/fib/tiers"); Share(tiers, "optimized") < 80 {
				t.Errorf("\n%s", tiers)
			}
			if lines := s.Read("method/fib/lines"); !strings.Contains(lines, "cart.js:8") {
				t.Errorf("want cart.js:8 in:\n%s", lines)
			}
		})
	}
}

func runWithoutBPF(t *testing.T, command ...string) (Session, []int) {
	t.Helper()
	s := RunSaved(t, 0, append([]string{"--bpf=off", "--"}, command...)...)
	var pids []int
	for _, row := range s.Rows("processes").Rows {
		pids = append(pids, int(row.PID))
		removeJITFiles(t, int(row.PID))
	}
	return s, pids
}

func TestPython(t *testing.T) {
	t.Parallel()
	python, script := need.Tool(t, "python-3.13", "python3"), WorkloadPath(t, "jit/cart.py")
	for _, option := range []string{"perf", "perf_jit"} {
		t.Run(option, func(t *testing.T) {
			s, _ := runWithoutBPF(t, python, "-X", option, script, "1.5")
			wantSplit(t, s.Rows("methods"), "Cart.total", "Cart.tax")
			if stacks := s.Read("stacks"); shareOfStacks(t, stacks, "spin", "_start", "<module>", "checkout") < 99 {
				t.Errorf("stacks lack callers:\n%.4000s", stacks)
			}
		})
		t.Run(option+" after a fork", func(t *testing.T) {
			s, pids := runWithoutBPF(t, python, "-X", option, script, "1", "fork")
			child := fmt.Sprint("process/", pids[0])
			wantSplit(t, s.Rows(child+"/methods"), "Cart.total", "Cart.tax")
			if stacks := s.Read(child + "/stacks"); shareOfStacks(t, stacks, "spin", "_start", "checkout") < 95 {
				t.Errorf("stacks lack callers:\n%.4000s", stacks)
			}
		})
	}
	t.Run("each frame once with BPF", func(t *testing.T) {
		s := runRuntime(t, 0, python, "-X", "perf", script, "0.5")
		wantOfStacks(t, s.Read("stacks"), `@cart.py.*spin`, `^_start;.*;<module>@cart.py;checkout;Cart.t(otal|ax);spin`, 99)
		wantNoStack(t, s.Read("stacks"), `;spin;(.*;)?spin\b`)
	})
}
