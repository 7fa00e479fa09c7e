package event

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/testdata/need"
)

// holdVariable makes the test binary stand in for a daemon: it installs that probe, and holds it until it is killed.
const holdVariable = "PROFFS_TEST_HOLD_PROBE"

func TestMain(m *testing.M) {
	if spec := os.Getenv(holdVariable); spec != "" {
		_, remove, err := install(Host(), spec)
		if fmt.Println(err); err == nil {
			_, _ = io.Copy(io.Discard, os.Stdin)
			_ = remove()
		}
		return
	}
	m.Run()
}

func install(m *Machine, spec string) (Event, func() error, error) {
	e, err := m.Parse(spec)
	if err != nil {
		return Event{}, nil, err
	}
	if e.Kind != Uprobe {
		return m.Install(e, nil)
	}
	program, err := os.Open(e.Path)
	if err != nil {
		return Event{}, nil, err
	}
	defer program.Close()
	return m.Install(e, program)
}

func hostWithUprobes(t *testing.T) *Machine {
	t.Helper()
	need.Root(t)
	err := Host().checkProbes(Uprobe)
	need.That(t, err == nil, fmt.Sprint("uprobes: ", err))
	return Host()
}

func build(t *testing.T, flags ...string) string {
	t.Helper()
	need.Programs(t, "g++", "ld.lld")
	program := filepath.Join(t.TempDir(), "probed v1:#x")
	if out, err := exec.Command("g++", append(flags, "-O2", "-pthread", "-o", program, "testdata/probed.cc")...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

func openEvent(t *testing.T, e Event, pid int) *os.File {
	t.Helper()
	attr := unix.PerfEventAttr{Type: e.Encodings[0].Type, Config: e.Encodings[0].Config,
		Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})), Bits: unix.PerfBitInherit}
	fd, err := unix.PerfEventOpen(&attr, pid, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	must(t, err)
	return os.NewFile(uintptr(fd), e.Name)
}

// count runs the program, and returns how often the event fired in it and its descendants.
func count(t *testing.T, m *Machine, program, spec string) (n uint64) {
	t.Helper()
	e, remove, err := install(m, spec)
	must(t, err)
	defer func() { must(t, remove()) }()
	cmd := exec.Command(program)
	gate, err := cmd.StdinPipe()
	must(t, err)
	defer gate.Close()
	must(t, cmd.Start())
	counter := openEvent(t, e, cmd.Process.Pid)
	defer counter.Close()
	gate.Close()
	must(t, cmd.Wait())
	must(t, binary.Read(counter, binary.NativeEndian, &n))
	return n
}

// probesAt counts the machine's uprobes whose line holds the text.
func probesAt(t *testing.T, text string) int {
	t.Helper()
	tracefs, err := openHostTracefs()
	must(t, err)
	defer tracefs.Close()
	listing, err := tracefs.ReadFile("uprobe_events")
	must(t, err)
	return strings.Count(string(listing), text)
}

func ourGroup() string { return fmt.Sprintf("p:%s%d_", groupPrefix, os.Getpid()) }

func TestUprobesCountEveryCall(t *testing.T) {
	m := hostWithUprobes(t)
	for _, c := range []struct {
		flags []string
		calls map[string]uint64
	}{
		{[]string{"-fuse-ld=lld"}, map[string]uint64{"tick": 300, "shop::add": 11, "shop::add(char const*,int)": 4, "_ZN4shop3addEi": 7, "split": 5}},
		{[]string{"-no-pie"}, map[string]uint64{"tick": 300}},
		{[]string{"-s", "-rdynamic"}, map[string]uint64{"tick": 300}},
	} {
		program := build(t, c.flags...)
		for symbol, want := range c.calls {
			if got := count(t, m, program, "uprobe:"+program+":"+symbol); got != want {
				t.Errorf("%v %s: %d calls, want %d", c.flags, symbol, got, want)
			}
		}
	}
	if n := probesAt(t, ourGroup()); n != 0 {
		t.Errorf("%d probes are left", n)
	}
}

func TestTracepointCountsEveryCallAndMountsNothing(t *testing.T) {
	m := hostWithUprobes(t)
	mounted := func() int {
		mounts, err := os.ReadFile("/proc/self/mounts")
		must(t, err)
		return bytes.Count(mounts, []byte(" tracefs "))
	}
	before := mounted()
	const spec = "syscalls:sys_enter_getppid"
	need.That(t, slices.Contains(m.List(), Listed{"tracepoint", spec}), "the tracepoint "+spec)
	if got := count(t, m, build(t), spec); got != 42 {
		t.Errorf("%d system calls, want 42", got)
	}
	if mounted() != before {
		t.Error("the mounts have changed")
	}
}

func TestUprobeRefusals(t *testing.T) {
	m, _ := fixture(t, server)
	program := build(t)
	whole, err := os.ReadFile(program)
	must(t, err)
	dir := t.TempDir()
	writeFiles(t, dir, files{"script": "#!/bin/sh\n", "cut": string(whole[:len(whole)/2])})
	for _, c := range []struct {
		target string
		cause  refusal.Cause
		text   string
	}{
		{program + ":tikc", refusal.NotFound, "did you mean tick "},
		{program + ":add", refusal.NotFound, "did you mean shop::add?"},
		{program + ":waitpid", refusal.NotFound, "defined in a library"},
		{program + ":chosen", refusal.Unsupported, "IFUNC"},
		{build(t, "-s") + ":tick", refusal.NotFound, "stripped"},
		{build(t, "-c") + ":tick", refusal.Invalid, "lacks its code"},
		{dir + "/script:main", refusal.Invalid, "not a readable ELF file"},
		{dir + "/cut:main", refusal.Invalid, "not a readable ELF file"},
		{dir + ":main", refusal.Invalid, "not a regular file"},
	} {
		_, _, err := install(m, "uprobe:"+c.target)
		wantRefusal(t, err, c.cause, c.text)
	}
}

func TestProbeInUseStaysUntilASweep(t *testing.T) {
	m := hostWithUprobes(t)
	e, remove, err := install(m, "uprobe:"+build(t)+":tick")
	must(t, err)
	counter := openEvent(t, e, 0)
	wantRefusal(t, remove(), refusal.Busy, "in use")
	must(t, m.SweepProbes())
	counter.Close()
	must(t, m.SweepProbes())
	if probesAt(t, ourGroup()) != 0 {
		t.Error("the probe is left")
	}
	must(t, remove())
}

func TestSweepTellsDeadDaemonsFromOnesInOtherNamespaces(t *testing.T) {
	m := hostWithUprobes(t)
	const groupOfPID1 = "p:" + groupPrefix + "1_"
	before := probesAt(t, groupOfPID1)
	daemon := exec.Command("/proc/self/exe")
	daemon.Env = append(os.Environ(), holdVariable+"=uprobe:"+build(t)+":tick")
	daemon.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	hold, err := daemon.StdinPipe()
	must(t, err)
	defer hold.Close()
	out, err := daemon.StdoutPipe()
	must(t, err)
	must(t, daemon.Start())
	if line, err := bufio.NewReader(out).ReadString('\n'); line != "<nil>\n" {
		t.Fatalf("the daemon says %q, %v", line, err)
	}

	must(t, m.SweepProbes())
	if probesAt(t, groupOfPID1) != before+1 {
		t.Error("the idle probe of a live daemon was swept")
	}
	must(t, daemon.Process.Kill())
	_ = daemon.Wait() // it reports the kill
	must(t, m.SweepProbes())
	if probesAt(t, groupOfPID1) != before {
		t.Error("the probe of a killed daemon is left")
	}
}

func TestSweepLeavesOtherToolsProbes(t *testing.T) {
	m, tracefs := fixture(t, server)
	const listing = "p:kprobes/theirs vfs_read\np:proffs_7_0000beef/probe vfs_write\np:proffs_notes/probe vfs_open\n"
	writeFiles(t, tracefs, files{"kprobe_events": listing})
	must(t, m.SweepProbes())
	got, err := os.ReadFile(tracefs + "/kprobe_events")
	must(t, err)
	if diff := cmp.Diff(listing+"-:proffs_7_0000beef/probe\n", string(got)); diff != "" {
		t.Error(diff)
	}
}

func TestKprobeEncoding(t *testing.T) {
	m, tracefs := fixture(t, server)
	probe := fmt.Sprintf("proffs_%d_00000abc/probe", os.Getpid())
	writeFiles(t, tracefs, files{"events/" + probe + "/id": "1500\n"})
	e, remove, err := install(m, "kprobe:vfs_read")
	must(t, err)
	must(t, remove())
	if diff := cmp.Diff(Event{Name: "kprobe:vfs_read", Kind: Kprobe, Unit: "events", Symbol: "vfs_read", Encodings: one(2, 1500)}, e); diff != "" {
		t.Error(diff)
	}
	got, err := os.ReadFile(tracefs + "/kprobe_events")
	must(t, err)
	if diff := cmp.Diff("p:"+probe+" vfs_read\n-:"+probe+"\n", string(got)); diff != "" {
		t.Error(diff)
	}
	wantRefusal(t, m.refuseKprobe("vfs_raed", unix.ENOENT), refusal.NotFound, "did you mean vfs_read?")
	wantRefusal(t, m.refuseKprobe("ext4_sync", unix.EINVAL), refusal.Unsupported, "barred")
	wantRefusal(t, m.refuseKprobe("ext4_sync", unix.EADDRNOTAVAIL), refusal.Invalid, "several")
}

func TestKernelWithoutKprobes(t *testing.T) {
	m := hostWithUprobes(t)
	if _, err := os.Stat("/sys/" + pmuDir + "/kprobe"); err == nil {
		t.Skip("this kernel has kprobes")
	}
	_, err := m.Parse("kprobe:vfs_read")
	wantRefusal(t, err, refusal.Unsupported, "CONFIG_KPROBE_EVENTS")
	if slices.Contains(m.List(), Listed{"kprobe", "kprobe:SYMBOL"}) {
		t.Error("kprobes are listed")
	}
}
