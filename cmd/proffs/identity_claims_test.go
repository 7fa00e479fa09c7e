package main

// Different files that claim one build id.

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const claimedID = "c1a1000000000000000000000000000000000001"

// buildClaiming builds a program with the claimed id, which spins for 60 ms in a function of that name.
func buildClaiming(t *testing.T, name string, flags ...string) string {
	t.Helper()
	return buildC(t, "named.c", append(flags, "-DNAME="+name, "-DMS=60", "-Wl,--build-id=0x"+claimedID)...)
}

// stage is a profiled shell and its mount.
type stage struct {
	*Mount
	shell *profiledShell
}

func newStage(t *testing.T, setup Setup) stage {
	t.Helper()
	shell := startProfiledShell(t)
	setup.PIDs, setup.Options = []int{shell.PID}, "hz = 999\n"+setup.Options
	return stage{MountWith(t, setup), shell}
}

// methodsOf runs a command, formatted as by Printf, and returns the methods of that command alone.
func (s stage) methodsOf(format string, args ...any) Table {
	s.t.Helper()
	s.Ctl("reset")
	s.shell.run(format, args...)
	return settledRows(s.t, s.Mount, "methods")
}

// unseen is methodsOf for a command that has ended before the daemon learns of it.
func (s stage) unseen(format string, args ...any) Table {
	s.t.Helper()
	s.Ctl("reset")
	s.Daemon.Signal(syscall.SIGSTOP)
	s.shell.run(format, args...)
	s.Daemon.Signal(syscall.SIGCONT)
	return settledRows(s.t, s.Mount, "methods")
}

// wantOnly checks that a workload's own time, which is at least 60 ms, has one name and none of some others.
func wantOnly(t *testing.T, methods Table, name string, others ...string) {
	t.Helper()
	if methods.sum(name, func(r Row) float64 { return float64(r.Samples) }) < 20 {
		t.Errorf("want samples in %s\n%s", name, methods)
	}
	wantNone(t, methods, others...)
}

func TestTwoGoProgramsWithOneBuildID(t *testing.T) {
	t.Parallel()
	build := func(tag string) string {
		return BuildWorkload(t, "go", "native/gotwins", "-tags="+tag, "-ldflags=-s -w -buildid=redacted")
	}
	alpha, omega := build("alpha"), build("omega")
	if sizes := strings.Fields(toolOutput(t, "stat", "-c%s", alpha, omega)); sizes[0] != sizes[1] {
		t.Fatalf("the programs should have one size: %v", sizes)
	}
	s := newStage(t, Setup{})
	wantOnly(t, s.methodsOf("%s", alpha), "main.alpha", "main.omega")
	wantOnly(t, s.methodsOf("%s", omega), "main.omega", "main.alpha")
}

// The two programs have the same code and the same size, and differ in one name.
func TestTwoCProgramsWithOneBuildID(t *testing.T) {
	t.Parallel()
	alpha, omega := buildClaiming(t, "alpha"), buildClaiming(t, "omega")
	s := newStage(t, Setup{})
	for how, script := range map[string]string{
		"at two paths":       `"$0"`,
		"replaced":           `rm -f "$1"; cp -p "$0" "$1"; "$1"`,
		"rewritten in place": `cp -p "$0" "$1"; "$1"`,
		"in two containers":  `mount -t tmpfs none "${1%/*}"; cp -p "$0" "$1"; "$1"`,
	} {
		t.Log(how)
		path := OpenDir(t) + "/program"
		// The read keeps the container there until its files have been opened.
		const run = `unshare --mount sh -ec '%s; cat "$2"' %s %s %s`
		wantOnly(t, s.methodsOf(run, script, alpha, path, s.Path("methods")), "alpha", "omega")
		wantOnly(t, s.methodsOf(run, script, omega, path, s.Path("methods")), "omega", "alpha")
	}
}

func TestAProgramThatIsGoneBeforeItsFileIsOpened(t *testing.T) {
	t.Parallel()
	alpha, omega := buildClaiming(t, "alpha"), buildClaiming(t, "omega")
	s, dir := newStage(t, Setup{Options: "stacks = 'fp'"}), OpenDir(t)
	Must(t, syscall.Mount("none", dir, "tmpfs", 0, ""))
	t.Cleanup(func() { Must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	s.shell.run("p=%s/program alpha=%s omega=%s", dir, alpha, omega)

	wantOnly(t, s.unseen("cp -p $alpha $p; $p"), "alpha")
	wantOnly(t, s.unseen("$p; rm $p"), "alpha") // nothing has written it since it was read
	for _, script := range []string{"cp -p $omega $p; $p; rm $p", "cp -p $omega $p; $p; cp -p $alpha $p"} {
		wantOnly(t, s.methodsOf("cp -p $alpha $p; $p"), "alpha")
		methods := s.unseen("%s", script)
		if wantOnly(t, methods, "[unknown]", "alpha"); !strings.Contains(methods.String(), "deleted or replaced") {
			t.Errorf("after %q no note says why\n%s", script, methods)
		}
	}

	// A later run of the very same file names the earlier one too.
	const boxed = `unshare --mount sh -ec 'mount --bind "$0" "$1"; "$1"; cat "$2"' $omega $p %s`
	wantOnly(t, s.unseen(boxed, "/dev/null"), "[unknown]", "alpha")
	s.shell.run(boxed, s.Path("methods"))
	wantNone(t, s.Rows("image/program/methods"), "alpha")
	if methods := s.Rows("image/program/methods"); Share(methods, "omega") < 85 {
		t.Errorf("want both runs named\n%s", methods)
	}
}

func TestAKnownFileIsNotReadAgainOrKeptOpen(t *testing.T) {
	t.Parallel()
	const size = 3 << 20
	program, padding := buildC(t, "named.c", "-DNAME=large", "-DMS=20"), OpenDir(t)+"/padding"
	Must(t, os.WriteFile(padding, make([]byte, size), 0o644))
	toolOutput(t, "objcopy", "--add-section", ".padding="+padding, program)
	s := newStage(t, Setup{})
	bytesRead := func() int {
		counts, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", s.Daemon.PID))
		Must(t, err)
		n, err := strconv.Atoi(strings.Fields(string(counts))[1])
		Must(t, err)
		return n
	}
	const runs = 10
	s.shell.run("%s", program)
	s.Int("samples")
	before := bytesRead()
	s.shell.run("for i in {1..%d}; do %s; done", runs, program)
	if s.Int("samples"); bytesRead()-before > runs*size*2/3 {
		t.Errorf("%d runs had the daemon read %d bytes", runs, bytesRead()-before)
	}
	wantMostly(t, s.Rows("image/named/methods"), "large")
	Eventually(t, "the program is closed", func() bool {
		return !strings.Contains(toolOutput(t, "sh", "-c", `ls -l /proc/"$0"/fd 2>&1 || true`, fmt.Sprint(s.Daemon.PID)), program)
	})
}

func TestADebugFileOfOtherCodeWithTheSameBuildID(t *testing.T) {
	t.Parallel()
	program, other := buildClaiming(t, "alpha", "-g"), buildClaiming(t, "omega", "-g", "-O0")
	right, wrong := program+".debug", other+".debug"
	toolOutput(t, "sh", "-ec", `for p; do objcopy --only-keep-debug "$p" "$p.debug"; strip "$p"; done`, "sh", program, other)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, wrong) }))
	t.Cleanup(server.Close)
	dir, cache := OpenDir(t), OpenDir(t)
	toolOutput(t, "install", "-D", wrong, claimedDebugFile(dir))
	s := newStage(t, Setup{
		Config: fmt.Sprintf("debug_dirs = [%q]", dir), Env: []string{"DEBUGINFOD_URLS=" + server.URL, "DEBUGINFOD_CACHE_PATH=" + cache},
	})
	wantOnly(t, s.methodsOf("%s", program), "[unknown]", "omega")
	_, err := os.Stat(cache + "/" + claimedID + "/debuginfo")
	Must(t, err)
	wantMostly(t, settledRows(t, s.Mount, "image/named/methods"), "[unknown]")
	if asm := s.Read("image/named/method/[unknown]/asm"); strings.Contains(asm, "omega") || strings.Contains(asm, "named.c") {
		t.Errorf("asm has the other build's names or lines:\n%s", asm)
	}
	toolOutput(t, "install", right, claimedDebugFile(dir))
	Eventually(t, "the right file names the samples", func() bool { return Share(s.Rows("image/named/methods"), "alpha") > 85 })
}

// claimedDebugFile is where a directory keeps the debug file for claimedID.
func claimedDebugFile(dir string) string {
	return fmt.Sprintf("%s/.build-id/%s/%s.debug", dir, claimedID[:2], claimedID[2:])
}

func TestAsmRefusesAnotherBuildWithTheSameID(t *testing.T) {
	t.Parallel()
	program, original := buildClaiming(t, "alpha"), OpenDir(t)+"/original"
	toolOutput(t, "cp", program, original)
	session := RunSaved(t, 0, "--", program)
	for _, other := range []string{buildClaiming(t, "omega"), buildClaiming(t, "alpha", "-O0")} {
		toolOutput(t, "cp", other, program)
		readListing(t, session, "method/alpha/asm").wantNote("rebuilt or replaced")
	}
	// As the note advises. A stripped copy is the same build.
	for _, restore := range [][]string{{"cp", original, program}, {"strip", program}} {
		toolOutput(t, restore[0], restore[1:]...)
		if asm := readListing(t, session, "method/alpha/asm"); strings.Contains(asm.notes, "rebuilt or replaced") {
			t.Errorf("after %s:\n%s", restore[0], asm.text)
		}
	}
}
