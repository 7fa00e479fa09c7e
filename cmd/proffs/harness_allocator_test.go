package main

// Probes go only into private copies of the allocators. This file makes those, and runs workloads on them.

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

// privateLibraries returns a directory with a copy of libc, and of other libraries that gcc knows.
func privateLibraries(t testing.TB, others ...string) string {
	t.Helper()
	dir := OpenDir(t)
	for _, name := range append(others, "libc.so.6") {
		path, err := exec.Command(need.Program(t, "gcc"), "-print-file-name="+name).Output()
		Must(t, err)
		need.That(t, bytes.HasPrefix(path, []byte("/")), name)
		Must(t, exec.Command("cp", "-L", strings.TrimSpace(string(path)), dir).Run())
	}
	return dir
}

// linkage is one way for a program to get its malloc.
type linkage struct {
	name    string
	library string // shared
	flags   []string
	musl    bool
}

var (
	withGlibc = linkage{name: "glibc"}
	linkages  = []linkage{
		withGlibc,
		{name: "static glibc", flags: []string{"-static"}},
		{name: "musl", musl: true},
		{name: "static musl", musl: true, flags: []string{"-static"}},
		{name: "jemalloc", library: "libjemalloc.so.2"},
		{name: "static jemalloc", flags: []string{"-l:libjemalloc_pic.a", "-lm"}},
		{name: "tcmalloc", library: "libtcmalloc_minimal.so.4"},
		{name: "static tcmalloc", flags: []string{"-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"}},
		{name: "mimalloc", library: "libmimalloc.so.2"},
	}
)

// build compiles a source under testdata/workloads/allocators. Its libraries are in the directory that it returns.
func (l linkage) build(t testing.TB, compiler, source string) (program, libraries string) {
	t.Helper()
	flags := append([]string{"-O2", "-w"}, l.flags...)
	if l.library != "" {
		libraries, flags = privateLibraries(t, l.library), append(flags, "-Wl,--no-as-needed", "-l:"+l.library)
	} else {
		libraries = privateLibraries(t)
	}
	if l.musl {
		loaders, err := filepath.Glob("/lib/ld-musl-*.so.1")
		need.That(t, err == nil && len(loaders) > 0, "musl")
		Must(t, exec.Command("cp", "-L", loaders[0], libraries+"/ld-musl.so.1").Run())
		if compiler = "musl-gcc"; len(l.flags) == 0 {
			flags = append(flags, "-Wl,-dynamic-linker,"+libraries+"/ld-musl.so.1")
		}
	}
	return BuildWorkload(t, compiler, "allocators/"+source, flags...), libraries
}

// startOn starts a workload that waits for a line, with the libraries of a directory.
func startOn(t testing.TB, libraries string, argv ...string) gated {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(testEnvironment(), "LD_LIBRARY_PATH="+libraries)
	g := startGated(t, cmd)
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", g.PID))
	Must(t, err)
	for line := range strings.Lines(string(maps)) {
		if (strings.Contains(line, "/libc.so") || strings.Contains(line, "malloc.")) && !strings.Contains(line, libraries) {
			t.Fatalf("%s has the system's allocator: %s", argv[0], line)
		}
	}
	return g
}

// startMallocs starts mallocs.c on glibc.
func startMallocs(t testing.TB, args ...string) gated {
	t.Helper()
	program, libraries := withGlibc.build(t, "gcc", "mallocs.c")
	return startOn(t, libraries, append([]string{program}, args...)...)
}

// mountMemory mounts with a counter of each event on a process, named after the event. Unless the options say
// otherwise, it watches all the time.
func mountMemory(t testing.TB, pid int, options string, events ...string) *Mount {
	t.Helper()
	m := MountWith(t, Setup{PIDs: []int{pid}, Options: "paused = true"})
	if !strings.Contains(options, "max-overhead") {
		options += " max-overhead=100"
	}
	for _, event := range events {
		m.Ctl("new %s %[1]s pid=%d for=1h %s", event, pid, options)
	}
	m.awaitRuntime(pid)
	return m
}

// work lets a workload do its work, and returns the number that it prints, if any.
func (g gated) work() int64 {
	g.t.Helper()
	g.say("")
	g.AwaitOutput("done")
	Eventually(g.t, "the line is whole", func() bool { return strings.HasSuffix(g.Output(), "\n") })
	_, rest, _ := strings.Cut(g.Output(), "done")
	result, _ := strconv.ParseInt(strings.TrimSpace(rest), 10, 64)
	return result
}

// ownBytes returns the bytes of each method that is innermost in some stack of a counter.
func ownBytes(m *Mount, counter string) map[string]int64 {
	m.t.Helper()
	own := map[string]int64{}
	for _, row := range m.Rows("counters/" + counter + "/methods").Rows {
		if row.Samples > 0 {
			own[row.Method] += row.Value
		}
	}
	return own
}

func wantBytes(t testing.TB, what string, got, want int64, percent float64) {
	t.Helper()
	if math.Abs(float64(got-want)) > percent/100*float64(want) {
		t.Errorf("%s has %d bytes, want %d within %.0f%%", what, got, want, percent)
	}
}

// breakpoints counts the bytes of a process's code that differ from their files.
func breakpoints(t testing.TB, pid int) (count int) {
	t.Helper()
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	Must(t, err)
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	Must(t, err)
	defer memory.Close()
	for line := range strings.Lines(string(maps)) {
		var start, end, offset int64
		var access, device, inode, path string
		if n, _ := fmt.Sscanf(line, "%x-%x %s %x %s %s %s", &start, &end, &access, &offset, &device, &inode, &path); n < 7 || access != "r-xp" || inode == "0" {
			continue
		}
		file, err := os.ReadFile(path)
		Must(t, err)
		mapped := make([]byte, min(end-start, int64(len(file))-offset))
		_, err = memory.ReadAt(mapped, start)
		Must(t, err)
		for i, b := range mapped {
			if b != file[offset+int64(i)] {
				count++
			}
		}
	}
	return count
}
