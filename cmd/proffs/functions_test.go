package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

type functionRow struct {
	Samples                                int64
	Pct                                    float64
	Image, Offset, Method, Signature, Path string
}

// functionRows reads a view's functions, and checks that they add up.
func functionRows(t *testing.T, m *Mount, view string) []functionRow {
	t.Helper()
	var table struct{ Rows []functionRow }
	Must(t, json.Unmarshal([]byte(m.Read(view+"/functions.json")), &table))
	var sum int64
	for _, row := range table.Rows {
		sum += row.Samples
	}
	if want := m.Int(view + "/samples"); sum != want || len(table.Rows) < 2 {
		t.Fatalf("want several rows that add up to %d:\n%s", want, m.Read(view+"/functions"))
	}
	return table.Rows
}

// symbolBounds asks nm where a function is.
func symbolBounds(t *testing.T, program, signature string) (start, end uint64) {
	t.Helper()
	match := regexp.MustCompile(`(?m)^(\w+) (\w+) [tT] ` + regexp.QuoteMeta(signature) + `$`).FindStringSubmatch(toolOutput(t, "nm", "-CS", program))
	if match == nil {
		t.Fatalf("nm finds no %s", signature)
	}
	start, err := strconv.ParseUint(match[1], 16, 64)
	Must(t, err)
	size, err := strconv.ParseUint(match[2], 16, 64)
	Must(t, err)
	return start, start + size
}

func TestFunctionsSplitOverloadsAndStrippedCode(t *testing.T) {
	t.Parallel()
	const buildID = "0ff5e700112233445566778899aabbccddeeff42"
	program, debugDir := BuildWorkload(t, "g++", "native/overloads.cc", "-O2", "-g", "-Wl,--build-id=0x"+buildID), OpenDir(t)
	stripped := filepath.Join(OpenDir(t), "stripped")
	toolOutput(t, "strip", "-o", stripped, program)
	shell := startGated(t, exec.Command("sh", "-c", `echo ready; read go; "$0"; exit`, stripped))
	m := MountWith(t, Setup{PIDs: []int{shell.PID}, Options: "hz = 999", Config: fmt.Sprintf("debug_dirs = [%q]", debugDir)})
	shell.finish()
	m.Ctl("stop")

	// expect checks the two hottest rows of a view, whose names come from name.
	expect := func(view string, name func(signature string) (string, string)) {
		t.Helper()
		for i, row := range functionRows(t, m, view)[:2] {
			signature, share := [...]string{"f(int)", "f(double)"}[i], [...]float64{80, 20}[i]
			start, _ := symbolBounds(t, program, signature)
			method, signature := name(signature)
			if row.Offset != fmt.Sprintf("%#x", start) || row.Method != method || row.Signature != signature || math.Abs(row.Pct-share) > 5 {
				t.Errorf("%s: want %s at %#x with %v%%, got %+v", view, signature, start, share, row)
			}
			if got := m.Int(view + "/" + row.Path + "/samples"); got != row.Samples {
				t.Errorf("%s: the view of %+v has %d samples", view, row, got)
			}
		}
	}
	unnamed := func(string) (string, string) { return "[unknown]", "[unknown]" }
	expect("image/stripped", unnamed)

	start, end := symbolBounds(t, program, "f(int)")
	hot := fmt.Sprintf("function/%#x", start)
	caller, _ := symbolBounds(t, program, "both()")
	if callers := m.Rows(hot + "/callers"); Share(callers, fmt.Sprintf("%#x", caller)) < 99 {
		t.Errorf("want the caller at %#x:\n%s", caller, callers)
	}
	var listed, want []string
	var sum int64
	for _, row := range regexp.MustCompile(`(?m)^ +([0-9.]+) +[0-9.]+ +[0-9.]+ +(\w+) `).FindAllStringSubmatch(m.Read(hot+"/asm"), -1) {
		samples, _ := strconv.ParseInt(row[1], 10, 64) // a dot is 0
		listed, sum = append(listed, row[2]), sum+samples
	}
	dump := toolOutput(t, "objdump", "-d", "--no-show-raw-insn", fmt.Sprint("--start-address=", start), fmt.Sprint("--stop-address=", end), program)
	for _, row := range regexp.MustCompile(`(?m)^ +(\w+):`).FindAllStringSubmatch(dump, -1) {
		want = append(want, row[1])
	}
	if fmt.Sprint(listed) != fmt.Sprint(want) || sum != m.Int(hot+"/samples") {
		t.Errorf("want all samples, and the instructions at %v:\n%s", want, m.Read(hot+"/asm"))
	}
	m.Ctl("save unnamed")

	toolOutput(t, "install", "-D", program, filepath.Join(debugDir, ".build-id", buildID[:2], buildID[2:]+".debug"))
	Eventually(t, "the samples are renamed", func() bool { return Share(m.Rows("image/stripped/methods"), "f") > 90 })
	m.Ctl("save named")
	for _, view := range []string{"image/stripped", "sessions/named/image/stripped"} {
		expect(view, func(signature string) (string, string) { return "f", signature })
	}
	expect("sessions/unnamed/image/stripped", unnamed)
}

// profiled is a mount or a session.
type profiled interface {
	Read(path string) string
	Rows(path string) Table
}

func TestOwnFindsTheProgramsMethod(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, command ...string) profiled {
		s := runRuntime(t, 0, command...)
		return s
	}
	for language, c := range map[string]struct {
		profile      func(*testing.T) profiled
		own, library string // library starts the name of something that own calls
	}{
		"C++": {func(t *testing.T) profiled {
			return run(t, BuildWorkload(t, "g++", "native/overloads.cc", "-O2", "-g"), "sort")
		}, "shop::rank", "std::"},
		"Rust": {func(t *testing.T) profiled {
			return run(t, BuildWorkload(t, "rustc", "native/shares.rs", "-O", "-g"))
		}, "shares::light", "core::"},
		"Go": {func(t *testing.T) profiled {
			return run(t, BuildWorkload(t, "go", "native/gopgo/main.go"), "sort")
		}, "main.rank", "slices."},
		"Java": {func(t *testing.T) profiled {
			jvm, _ := jdk{"17", need.JDK(t, "17", "java"), JavaClasses(t)}.start(t, 0, "-XX:TieredStopAtLevel=1", "Report")
			m := MountOn(t, jvm.PID)
			Eventually(t, "the JDK has been sampled", func() bool { return m.Int("under/Report.render/from/java.util./samples") >= 200 })
			m.Ctl("stop")
			jvm.Kill()
			return m
		}, "Report.render", "java.util."},
		"Node": {func(t *testing.T) profiled {
			return run(t, need.Program(t, "node"), "--perf-prof", "--interpreted-frames-native-stack", WorkloadPath(t, "jit/report.js"))
		}, "render", "format"},
		"Python": {func(t *testing.T) profiled {
			return run(t, need.Tool(t, "python-3.13", "python3"), "-X", "perf", WorkloadPath(t, "jit/report.py"))
		}, "render", "JSONEncoder."},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			s := c.profile(t)
			// The filter comes first, so these samples were taken in the library or below it.
			inLibrary := "under/" + c.own + "/from/" + c.library
			before, after := s.Rows(inLibrary+"/methods"), s.Rows(inLibrary+"/own/methods")
			if len(before.Rows) == 0 || !strings.HasPrefix(before.Rows[0].Method, c.library) || Share(before, c.own) > 0 {
				t.Errorf("want the time in %s…:\n%s", c.library, before)
			}
			if whole := s.Rows("under/" + c.own + "/own/methods"); Share(after, c.own) < 90 || Share(whole, c.own) < 90 {
				t.Errorf("want the time in %s:\n%s\n%s", c.own, after, whole)
			}
			if all, own := s.Read("samples"), s.Read("own/samples"); all != own {
				t.Errorf("own/ has %s of %s samples", own, all)
			}
		})
	}
}

func TestGoInlinesHotCallsWithOurProfile(t *testing.T) {
	t.Parallel()
	s := RunSaved(t, 0, "--", BuildWorkload(t, "go", "native/gopgo/main.go", "-ldflags=-s -w"))
	profile := filepath.Join(OpenDir(t), "default.pgo")
	Must(t, os.WriteFile(profile, []byte(s.Read("pprof")), 0o644))
	// Unlike -pgo, this flag of the compiler leaves the standard library as it is cached.
	decisions := func(flags string) string {
		output, err := exec.Command("go", "build", "-o", os.DevNull, "-gcflags=-m "+flags, WorkloadPath(t, "native/gopgo/main.go")).CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return string(output)
	}
	without, with := decisions(""), decisions("-pgoprofile="+profile)
	for _, callee := range []string{"mix", "fold[go.shape.uint64]"} {
		inlined := regexp.MustCompile(`main.go:3[0-9]:[0-9]+: inlining call to ` + regexp.QuoteMeta(callee))
		if inlined.MatchString(without) || !inlined.MatchString(with) {
			t.Errorf("want %s inlined in compute only with the profile.\nWithout:\n%s\nWith:\n%s", callee, without, with)
		}
	}
	if functions := s.Read("functions.json"); strings.Contains(functions, "go.shape") || !regexp.MustCompile(`"0x\w+", "method": "main.fold\[...\]"`).MatchString(functions) {
		t.Errorf("want an offset for main.fold[...], and shapes only in pprof:\n%s", functions)
	}
}

func TestAWaitIsOnTheLineThatBlocked(t *testing.T) {
	t.Parallel()
	m := mountWaiting(t, startDeadlock(t, "-g").PID, "")
	Eventually(t, "the waits are counted", func() bool { return m.Int("counters/w/samples") > 30 })
	m.Ctl("stop w")
	source, err := os.ReadFile(WorkloadPath(t, "shared/deadlock.c"))
	Must(t, err)
	rows := settledRows(t, m, "counters/w/lines")
	for _, row := range rows.Rows {
		_, number, _ := strings.Cut(row.Line, "deadlock.c:")
		line, err := strconv.Atoi(number)
		if err != nil || !regexp.MustCompile(`pthread_mutex_lock|getchar`).MatchString(strings.Split(string(source), "\n")[line-1]) {
			t.Errorf("%s in %s does not block", row.Line, row.Method)
		}
	}
	methods := m.Rows("counters/w/methods").Rows
	for i := 1; i < len(methods); i++ {
		if methods[i].Samples == methods[i-1].Samples && methods[i].Total > methods[i-1].Total {
			t.Errorf("ties do not go by total:\n%s", m.Read("counters/w/methods"))
		}
	}
	if len(rows.Rows) < 2 {
		t.Errorf("want a line for each place that waits:\n%s", rows)
	}
}
