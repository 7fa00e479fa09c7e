package main

// Source lines, inlined functions and comparisons of two profiles.

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/proffs/proffs/testdata/need"
)

// markedLine returns the number of the first line of a file that holds the mark.
func markedLine(t testing.TB, file, mark string) int {
	t.Helper()
	text, err := os.ReadFile(file)
	Must(t, err)
	before, _, found := strings.Cut(string(text), mark)
	if !found {
		t.Fatalf("%s has no %q", file, mark)
	}
	return strings.Count(before, "\n") + 1
}

// toolOutput runs a program that must succeed.
func toolOutput(t testing.TB, name string, args ...string) string {
	t.Helper()
	output, err := exec.Command(need.Program(t, name), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, output)
	}
	return string(output)
}

// hotline is the workload hotline.c, built from a copy that a test may change.
type hotline struct{ source, program string }

func buildHotline(t testing.TB, compiler string, flags ...string) hotline {
	t.Helper()
	dir := OpenDir(t)
	toolOutput(t, "cp", WorkloadPath(t, "native/hotline.c"), WorkloadPath(t, "native/spin.h"), dir)
	h := hotline{dir + "/hotline.c", dir + "/hotline"}
	h.build(t, compiler, flags...)
	return h
}

func (h hotline) build(t testing.TB, compiler string, flags ...string) {
	t.Helper()
	toolOutput(t, compiler, append([]string{"-O2", "-g", "-o", h.program, h.source}, flags...)...)
}

// hottest is the file:line on which the workload spends most.
func (h hotline) hottest(t testing.TB) string {
	t.Helper()
	return fmt.Sprintf("%s:%d", h.source, markedLine(t, h.source, "// hottest"))
}

// heldHotline is a run of the workload that has done its work under a mount, and lives until release.
type heldHotline struct {
	*Mount
	child *Child
	input io.WriteCloser
}

// profileHotline runs cmd, a hotline with its two arguments, under a new mount.
func profileHotline(t testing.TB, cmd *exec.Cmd, setup Setup) heldHotline {
	t.Helper()
	input, err := cmd.StdinPipe()
	Must(t, err)
	child := StartChild(t, cmd)
	child.AwaitOutput("ready")
	setup.PIDs, setup.Options = []int{child.PID}, "hz = 999"
	m := MountWith(t, setup)
	_, err = io.WriteString(input, "\n")
	Must(t, err)
	child.AwaitOutput("done")
	return heldHotline{m, child, input}
}

func (h hotline) command() *exec.Cmd { return exec.Command(h.program, "400", "wait") }

func (h heldHotline) release() {
	h.input.Close()
	h.child.Wait()
}

// settledRows reads a table once no names are pending, which on a busy machine may take more than one read.
func settledRows(t testing.TB, m *Mount, path string) (table Table) {
	t.Helper()
	Eventually(t, "names have come", func() bool {
		table = m.Rows(path)
		return !slices.ContainsFunc(table.Notes, func(note string) bool { return strings.Contains(note, "still being read") })
	})
	return table
}

func TestHottestLineAndInlinedFunctionAreTrue(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{{"-gdwarf-4"}, {"-gdwarf-5", "-gz"}} {
		t.Run(strings.Join(flags, ""), func(t *testing.T) {
			h := buildHotline(t, "gcc", flags...)
			s := RunSaved(t, 0, "--", h.program, "600")
			lines, methods := s.Rows("lines"), s.Rows("methods")
			if top := lines.Top(); top.Line != h.hottest(t) || top.Method != "mix" || top.Pct < 60 || top.Pct > 88 {
				t.Errorf("want about 75%% at %s, got %+v", h.hottest(t), top)
			}
			if methods.Top().Method != "mix" || methods.Rows[1].Method != "stir" || Share(methods, "crunch") > 5 || TotalShare(methods, "crunch") < 85 {
				t.Errorf("want mix and stir under crunch:\n%s", methods)
			}
			if stacks := s.Read("stacks"); !strings.Contains(stacks, ";main;crunch;blend;mix ") {
				t.Errorf("the inlined calls are not frames:\n%s", stacks)
			}
			agreeWithAddr2line(t, s, h.program)
		})
	}
}

// agreeWithAddr2line compares the frames of every sampled address in the program's own functions.
func agreeWithAddr2line(t *testing.T, s Session, program string) {
	parsed, err := pprof.Parse(bytes.NewReader([]byte(s.Read("pprof"))))
	Must(t, err)
	discriminator := regexp.MustCompile(` \(discriminator \d+\)`)
	compared := 0
	for _, location := range parsed.Location {
		if location.Mapping == nil || location.Mapping.File != program || location.Line[0].Function.Filename == "" {
			continue
		}
		var got strings.Builder
		for _, line := range location.Line {
			fmt.Fprintf(&got, "%s\n%s:%d\n", line.Function.Name, line.Function.Filename, line.Line)
		}
		want := discriminator.ReplaceAllString(toolOutput(t, "addr2line", "-f", "-i", "-e", program, fmt.Sprintf("%#x", location.Address)), "")
		if compared++; got.String() != want {
			t.Errorf("at %#x:\n%saddr2line says:\n%s", location.Address, &got, want)
		}
	}
	if compared < 3 {
		t.Errorf("only %d addresses have lines", compared)
	}
}

func TestInlineOffShowsPhysicalFunctions(t *testing.T) {
	t.Parallel()
	h := buildHotline(t, "gcc")
	m := profileHotline(t, h.command(), Setup{}).Mount
	m.Ctl("stop")
	m.Ctl("set inline=off")
	if methods := settledRows(t, m, "methods"); Share(methods, "crunch") < 85 || TotalShare(methods, "mix") != 0 {
		t.Errorf("want crunch alone:\n%s", methods)
	}
	call := fmt.Sprintf("%s:%d", h.source, markedLine(t, h.source, "// calls blend"))
	if top := settledRows(t, m, "lines").Top(); top.Line != call || top.Method != "crunch" {
		t.Errorf("want crunch's own line %s, got %+v", call, top)
	}
	m.Ctl("set inline=on")
	if methods := settledRows(t, m, "methods"); methods.Top().Method != "mix" {
		t.Errorf("the same samples should now be in mix:\n%s", methods)
	}
}

func TestSlowerFunctionIsFirstInVs(t *testing.T) {
	t.Parallel()
	before := RunSaved(t, 0, "--hz", "1999", "--", BuildWorkload(t, "gcc", "native/regression.c", "-O2"))
	after := RunSaved(t, 0, "--hz", "1999", "--", BuildWorkload(t, "gcc", "native/regression.c", "-O2", "-DPARSE_PERCENT=120"))
	toolOutput(t, "cp", before.Dir+"/run.proffs", after.Dir+"/before.proffs")
	table := after.Rows("vs/before/methods")
	if first := table.Top(); first.Method != "parse" || first.DeltaPct < 2 || first.DeltaPct > 5.5 {
		t.Errorf("want parse, about 3.6 points up:\n%s", after.Read("vs/before/methods"))
	}
	if graph := after.Read("vs/before/flame.svg"); !strings.Contains(graph, "<svg") || !strings.Contains(graph, "parse") {
		t.Errorf("the differential flame graph lacks parse")
	}
}

func TestVsRefusesAnotherEvent(t *testing.T) {
	t.Parallel()
	h := buildHotline(t, "gcc")
	faults := RunSaved(t, 0, "--event", "page-faults", "--", h.program, "10")
	m := profileHotline(t, h.command(), Setup{}).Mount
	Must(t, os.MkdirAll(m.SessionDir, 0o700))
	toolOutput(t, "cp", faults.Dir+"/run.proffs", m.SessionDir+"/faults.proffs")
	_, err := os.ReadFile(m.Path("vs/faults/methods"))
	if reason := m.Read("error"); err == nil || !strings.Contains(reason, "page-faults") || !strings.Contains(reason, "cpu-clock") {
		t.Errorf("got %v, and the reason %q", err, reason)
	}
}

func TestJavaLinesAreShownWithoutText(t *testing.T) {
	t.Parallel()
	classes, source := JavaClasses(t), WorkloadPath(t, "java/Split.java")
	s := RunSaved(t, 0, "--", need.Program(t, "java"), "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints", "-cp", classes, "Split", "0.5")
	loop := markedLine(t, source, "for (int i = 0; i < rounds")
	top := s.Rows("lines").Top()
	if top.Method != "Split.heavy" || top.Line != fmt.Sprint("Split.java:", loop) && top.Line != fmt.Sprint("Split.java:", loop+1) {
		t.Errorf("want the loop of heavy, got %+v", top)
	}
	listing := readListing(t, s, "method/Split.heavy/source")
	listing.wantNote("only the name Split.java")
	if hottest := listing.hottest(); hottest != fmt.Sprint(loop) && hottest != fmt.Sprint(loop+1) {
		t.Errorf("want a line of the loop with no text:\n%s", listing.text)
	}
	readListing(t, s, "method/Split.heavy/asm").wantNote("JIT code")
}

func TestJitdumpGivesLinesAndSource(t *testing.T) {
	t.Parallel()
	script := WorkloadPath(t, "jit/hotline.js")
	s := RunSaved(t, 0, "--", need.Program(t, "node"), "--perf-prof", script, "0.7")
	want := fmt.Sprintf("%s:%d", script, markedLine(t, script, "// hottest"))
	if top := s.Rows("method/mix/lines").Top(); top.Line != want {
		t.Errorf("want %s, got %+v", want, top)
	}
	readListing(t, s, "method/mix/source").wantHottest("// hottest")
}

func TestPythonSourceShowsTheFunction(t *testing.T) {
	t.Parallel()
	s := RunSaved(t, 0, "--bpf=off", "--", need.Tool(t, "python-3.13", "python3"), "-X", "perf", WorkloadPath(t, "jit/cart.py"), "0.4")
	pid, _, _ := strings.Cut(s.Output, "\n")
	defer os.Remove(filepath.Join("/tmp", "perf-"+pid+".map"))
	listing := readListing(t, s, "method/Cart.total/source")
	listing.wantNote("not its lines")
	if !strings.Contains(listing.text, "def total(self, seconds):") || listing.rows[0].total < 100 {
		t.Errorf("want the definition, and the samples under it:\n%s", listing.text)
	}
}
