package hotspot

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/testdata/need"
)

const workloads = "../../../testdata/workloads/java"

// classes is the compiled workloads, which all tests share.
var classes struct {
	once sync.Once
	dir  string
	err  error
}

func TestMain(m *testing.M) {
	status := m.Run()
	os.RemoveAll(classes.dir)
	os.Exit(status)
}

func classPath(t testing.TB) string {
	t.Helper()
	javac := need.JDK(t, "17", "javac")
	classes.once.Do(func() {
		sources, _ := filepath.Glob(workloads + "/*.java")
		if classes.dir, classes.err = os.MkdirTemp("", "proffs-java"); classes.err != nil { //nolint:usetesting // it outlives the test
			return
		}
		args := append([]string{"-J-XX:TieredStopAtLevel=1", "--release", "8", "-encoding", "UTF-8", "-d", classes.dir}, sources...)
		if out, err := exec.Command(javac, args...).CombinedOutput(); err != nil {
			classes.err = fmt.Errorf("javac: %w\n%s", err, out)
		}
	})
	if classes.err != nil {
		t.Fatal(classes.err)
	}
	return classes.dir
}

// subject is a running JVM, sampled on one or all of its threads.
type subject struct {
	t      testing.TB
	cmd    *exec.Cmd
	stdin  io.Closer
	output chan string // all that follows "ready"
	source code.Source
	maps   code.MappingList
	rings  [][]byte
	fds    []int
}

// launch starts a workload, and returns when it is ready.
func launch(t testing.TB, java string, args ...string) *subject {
	t.Helper()
	s := &subject{t: t, output: make(chan string, 1)}
	s.cmd = exec.Command(java, append([]string{"-Xmx128m", "-XX:-UsePerfData", "-cp", classPath(t)}, args...)...)
	s.cmd.Stderr = os.Stderr
	stdout, err := s.cmd.StdoutPipe()
	if err == nil {
		s.stdin, err = s.cmd.StdinPipe()
	}
	if err = cmp.Or(err, s.cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.kill)
	lines := bufio.NewReader(stdout)
	for line := ""; line != "ready\n"; {
		if line, err = lines.ReadString('\n'); err != nil {
			t.Fatalf("%v never got ready: %v", args, err)
		}
	}
	go func() {
		rest, _ := io.ReadAll(lines)
		s.output <- string(rest)
	}()
	s.maps = executableMaps(t, s.cmd.Process.Pid)
	s.source = Runtime{}.Attach(code.Target{PID: code.PID(s.cmd.Process.Pid)})
	return s
}

func (s *subject) kill() {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait()
}

func executableMaps(t testing.TB, pid int) []code.Mapping {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		t.Fatal(err)
	}
	var maps []code.Mapping
	for line := range strings.Lines(string(text)) {
		var m code.Mapping
		var permissions string
		if _, err := fmt.Sscanf(line, "%x-%x %s %x", &m.Start, &m.End, &permissions, &m.Offset); err != nil {
			t.Fatal(err)
		}
		if at := strings.IndexByte(line, '/'); at >= 0 {
			m.Path = strings.TrimSpace(line[at:])
		}
		if permissions[2] == 'x' {
			maps = append(maps, m)
		}
	}
	return maps
}

const (
	ringBytes  = 16 << 20
	stackBytes = 32 << 10
	// perf numbers the registers ax bx cx dx si di bp sp ip, then seven that are left out, then r8 to r15.
	registerMask = 0xff01ff
)

// listen samples, in user mode, the threads that exist and those that they start.
func (s *subject) listen(hz uint64) {
	s.t.Helper()
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Sample: 1e9 / hz, Clockid: unix.CLOCK_MONOTONIC,
		Bits:             unix.PerfBitInherit | unix.PerfBitExcludeKernel | unix.PerfBitUseClockID,
		Sample_type:      unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER,
		Sample_regs_user: registerMask, Sample_stack_user: stackBytes, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
	}
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", s.cmd.Process.Pid))
	var cpus unix.CPUSet
	if err := unix.SchedGetaffinity(s.cmd.Process.Pid, &cpus); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(s.deafen)
	for cpu := range 1024 {
		owner := -1
		for _, thread := range threads {
			if !cpus.IsSet(cpu) {
				break
			}
			tid, _ := strconv.Atoi(thread.Name())
			fd, err := unix.PerfEventOpen(&attr, tid, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
			if errors.Is(err, unix.ESRCH) {
				continue
			} else if err != nil {
				need.That(s.t, false, "perf events: "+err.Error())
			}
			s.fds = append(s.fds, fd)
			if owner >= 0 {
				err = unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_OUTPUT, owner)
			} else {
				var ring []byte
				ring, err = unix.Mmap(fd, 0, os.Getpagesize()+ringBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
				owner, s.rings = fd, append(s.rings, ring)
			}
			if err != nil {
				need.That(s.t, false, "the right to lock a perf ring: "+err.Error())
			}
		}
	}
	// A thread that was born meanwhile may have inherited nothing.
	after, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", s.cmd.Process.Pid))
	if !slices.EqualFunc(threads, after, func(a, b os.DirEntry) bool { return a.Name() == b.Name() }) {
		s.deafen()
		s.listen(hz)
	}
}

func (s *subject) deafen() {
	for _, ring := range s.rings {
		_ = unix.Munmap(ring)
	}
	for _, fd := range s.fds {
		unix.Close(fd)
	}
	s.rings, s.fds = nil, nil
}

// drain returns the samples taken so far, in time order.
func (s *subject) drain() []code.Cursor {
	var samples []code.Cursor
	for _, ring := range s.rings {
		page, data := (*unix.PerfEventMmapPage)(unsafe.Pointer(&ring[0])), ring[os.Getpagesize():]
		tail := page.Data_tail
		for head := atomic.LoadUint64(&page.Data_head); tail < head; {
			at := tail % ringBytes
			record := make([]byte, binary.LittleEndian.Uint16(data[at+6:]))
			copy(record[copy(record, data[at:]):], data)
			tail += uint64(len(record))
			if binary.LittleEndian.Uint32(record) == unix.PERF_RECORD_SAMPLE && len(record) > stackBytes {
				samples = append(samples, parseSample(record))
			}
		}
		atomic.StoreUint64(&page.Data_tail, tail)
	}
	slices.SortFunc(samples, func(a, b code.Cursor) int { return cmp.Compare(a.Time, b.Time) })
	return samples
}

func parseSample(record []byte) code.Cursor {
	const timeAt, registersAt, stackAt = 2, 4, 22
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(record[8*i:]) }
	c := code.Cursor{Time: code.Time(word(timeAt)), PC: word(registersAt + 8), Exact: true}
	for _, i := range []int{0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16} { // in DWARF's order
		c.Registers = append(c.Registers, word(registersAt+i))
	}
	c.FP, c.SP, c.StackBase = c.Registers[6], c.Registers[7], c.Registers[7]
	c.Stack = record[8*stackAt:][:word(stackAt+stackBytes/8)]
	return c
}

// trace is the generated frames of a sample that was taken in one, down to the first native frame.
type trace struct {
	time  code.Time
	pc    uint64
	names []*code.Name // innermost first
	whole bool
	// quiet means that the JVM's counters stood still from before the sample until it had been walked. What becomes of
	// such a sample does not depend on how late that was.
	quiet bool
}

func (tr trace) methods() []string {
	var methods []string
	for _, name := range tr.names {
		for _, frame := range name.Frames {
			methods = append(methods, frame.Method)
		}
	}
	return methods
}

func (tr trace) String() string { return strings.Join(tr.methods(), " < ") }

// walk unwinds the samples that were taken in generated code.
func (s *subject) walk(samples []code.Cursor) []trace {
	var traces []trace
	for _, c := range samples {
		tr := trace{time: c.Time, pc: c.PC}
		for len(tr.names) < 1000 {
			step, mine := s.source.Step(&c)
			if tr.whole = !mine; !mine {
				break
			}
			if tr.names = append(tr.names, step.Name); step.Unwind != code.Stepped {
				tr.whole = step.Unwind == code.Outermost
				break
			}
			c.Exact, c.Registers = false, nil
		}
		if len(tr.names) > 0 {
			traces = append(traces, tr)
		}
	}
	return traces
}

// stillSince returns the time since which the JVM is known to have freed nothing. With no counters it cannot tell, and returns 0.
func (s *subject) stillSince() code.Time {
	j := s.source.(*source).jvm
	if j == nil || j.counters.code.guard.read == nil || j.counters.observeAll() != nil {
		return 0
	}
	return max(j.counters.code.since, j.counters.classes.since)
}

// collectUntil takes batches, as the daemon does, until it has what it needs.
func (s *subject) collectUntil(every time.Duration, enough func([]trace) bool) []trace {
	s.t.Helper()
	s.source.Refresh(s.maps, false)
	if s.rings == nil {
		s.listen(1999)
	}
	var traces []trace
	for deadline := time.Now().Add(5 * time.Minute); len(traces) == 0 || !enough(traces); {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up after %d traces; status %+v", len(traces), s.source.Status())
		}
		time.Sleep(every)
		samples := s.drain()
		s.source.Refresh(s.maps, false)
		walked, since := s.walk(samples), s.stillSince()
		for _, tr := range walked {
			tr.quiet = tr.time > since
			traces = append(traces, tr)
		}
	}
	return traces
}

func (s *subject) collect(count int, every time.Duration) []trace {
	s.t.Helper()
	return s.collectUntil(every, func(traces []trace) bool { return len(traces) >= count })
}

func quietOf(traces []trace) []trace {
	return slices.DeleteFunc(slices.Clone(traces), func(tr trace) bool { return !tr.quiet })
}

// collectQuiet returns traces of which so many are quiet.
func (s *subject) collectQuiet(count int) []trace {
	s.t.Helper()
	return s.collectUntil(batch, func(traces []trace) bool { return len(traces) >= count && len(quietOf(traces)) >= count })
}

// lineOf returns the line of a workload that ends in a comment.
func lineOf(t testing.TB, file, comment string) int32 {
	source, err := os.ReadFile(filepath.Join(workloads, file))
	before, _, found := bytes.Cut(source, []byte("// "+comment+"\n"))
	if !found {
		t.Fatalf("%s has no %q (%v)", file, comment, err)
	}
	return int32(bytes.Count(before, []byte("\n")) + 1)
}
