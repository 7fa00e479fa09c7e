package hotspot

import (
	"encoding/binary"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/testdata/need"
)

func TestDetect(t *testing.T) {
	for path, want := range map[string]bool{
		"/usr/lib/jvm/x/lib/server/libjvm.so": true, "/a b/libjvm.so (deleted)": true,
		"/x/notlibjvm.so": false, "/x/libjvm.so/libc.so.6": false, "": false,
	} {
		if got := (Runtime{}).Detect(code.Mapping{Path: path}); got != want {
			t.Errorf("Detect(%q) = %v", path, got)
		}
	}
}

func TestWarmJVMIsNamedFromTheFirstSample(t *testing.T) {
	for _, version := range need.JDKs() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			s := launch(t, need.JDK(t, version, "java"), "Split")
			traces := quietOf(s.collectQuiet(300))
			for _, tr := range traces {
				if slices.Contains(tr.methods(), code.Unknown) {
					t.Fatalf("got %s", tr)
				}
			}
			status := s.source.Status()
			if !strings.HasPrefix(status.Runtime, "hotspot "+version+".") || status.Source != "hotspot" || len(status.Problems) > 0 {
				t.Errorf("status %+v", status)
			}
			regions := s.source.Code()
			for _, tr := range traces {
				leaf := tr.names[0]
				i := slices.IndexFunc(regions, func(r code.Region) bool { return tr.pc-r.Address < r.Size })
				if i < 0 || leaf.Tier == code.Optimized && regions[i].Method != leaf.Frames[len(leaf.Frames)-1].Method {
					t.Fatalf("%s at %#x is not so in %+v", tr, tr.pc, regions)
				}
			}
			if _, mine := s.source.Step(&code.Cursor{PC: s.maps[0].Start, Exact: true}); mine {
				t.Error("it took native code for its own")
			}
		})
	}
}

func TestJVMThatIsStartingIsRetried(t *testing.T) {
	// It waits, before it has a code cache, until this file is removed.
	pause := filepath.Join(t.TempDir(), "pause")
	cmd := exec.Command(need.JDK(t, "21", "java"), "-XX:+UnlockDiagnosticVMOptions", "-XX:+PauseAtStartup", "-XX:PauseAtStartupFile="+pause,
		"-XX:-UsePerfData", "-cp", classPath(t), "Split", "1000")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	s := &subject{t: t, cmd: cmd, source: Runtime{}.Attach(code.Target{PID: code.PID(cmd.Process.Pid)})}
	t.Cleanup(s.kill)
	await(t, func() bool { _, err := os.Stat(pause); return err == nil })
	s.maps = executableMaps(t, cmd.Process.Pid)
	if _, again := s.source.Refresh(s.maps, false); again == 0 {
		t.Error("it does not ask to try again")
	}
	s.wantRefusal("still starting")
	os.Remove(pause)
	await(t, func() bool { s.source.Refresh(s.maps, false); return s.source.Status().Source == "hotspot" })
	if problems := s.source.Status().Problems; len(problems) > 0 {
		t.Errorf("problems remain: %q", problems)
	}
}

func await(t testing.TB, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(batch) {
		if time.Now().After(deadline) {
			t.Fatal("timed out")
		}
	}
}

func (s *subject) wantRefusal(reason string) {
	s.t.Helper()
	if status := s.source.Status(); status.Source != "" || len(status.Problems) != 1 || !strings.Contains(status.Problems[0], reason) {
		s.t.Errorf("status %+v, want %q", status, reason)
	}
	for _, m := range s.maps {
		if _, mine := s.source.Step(&code.Cursor{PC: m.Start + 4096, Exact: true}); mine {
			s.t.Errorf("it named %#x", m.Start+4096)
		}
	}
}

func TestDeadJVM(t *testing.T) {
	s := launch(t, need.JDK(t, "17", "java"), "Deopt")
	s.kill()
	if _, again := s.source.Refresh(s.maps, false); again != 0 {
		t.Errorf("it wants another call in %v", again)
	}
	s.wantRefusal("exited")
}

func TestAnotherProcessAtThePID(t *testing.T) {
	java := need.JDK(t, "17", "java")
	first, second := launch(t, java, "Deopt"), launch(t, java, "Deopt")
	second.source.Refresh(first.maps, false)
	second.wantRefusal("not mapped where it was")

	// A JVM that has been opened is told from its successor by the random bytes of its exec.
	first.collect(50, batch)
	first.source.(*source).jvm.counters.identity.Bytes[0]++
	time.Sleep(minPIDReuse)
	first.source.Refresh(first.maps, false)
	first.drain()
	var traces []trace
	await(t, func() bool { traces = first.walk(first.drain()); return len(traces) > 0 })
	for _, tr := range traces {
		if name := tr.names[0]; name.Tier == code.Optimized || name.Tier == code.Baseline || strings.HasPrefix(tr.String(), "Deopt") {
			t.Fatalf("got %s", tr)
		}
	}
}

func TestMissingPermission(t *testing.T) {
	need.Root(t) // to run the JVM as another user than the reader
	s := launch(t, need.JDK(t, "17", "java"), "Deopt")
	done := make(chan unix.Errno)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with its lesser rights
		const nobody = 65534
		_, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, nobody, nobody, nobody)
		s.source.Refresh(s.maps, false)
		done <- errno
	}()
	if errno := <-done; errno != 0 {
		t.Fatal(errno)
	}
	s.wantRefusal("CAP_SYS_PTRACE")
}

// poke writes to a JVM of the test's own, at a symbol of its library.
func (s *subject) poke(symbol string, value []byte) {
	s.t.Helper()
	pid := s.cmd.Process.Pid
	library, err := elfsym.Find(s.source.(*source).memory, libraryName, s.maps[slices.IndexFunc(s.maps, Runtime{}.Detect)].Start)
	if err != nil {
		s.t.Fatal(err)
	}
	symbols, err := (&elfsym.Finder{Names: []string{symbol}}).Find(library)
	if err != nil {
		s.t.Fatal(err)
	}
	local := unix.Iovec{Base: &value[0], Len: uint64(len(value))}
	if _, err := unix.ProcessVMWritev(pid, []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(symbols[symbol]), Len: len(value)}}, 0); err != nil {
		s.t.Fatal(err)
	}
}

func TestUntestedVersionIsCheckedAgainstItself(t *testing.T) {
	const major = "_ZN19Abstract_VM_Version17_vm_major_versionE"
	for version, claimed := range map[string]byte{"25": 99, "17": 18, "11": 12} {
		s := launch(t, need.JDK(t, version, "java"), "Shapes")
		s.poke(major, []byte{claimed})
		checkShapes(t, s.collectQuiet(300), "Shapes.main")
		want := map[bool]string{true: "HotSpot 99 is newer than any tested", false: "is not among those tested"}[claimed == 99]
		if problems := s.source.Status().Problems; len(problems) == 0 || !strings.Contains(problems[0], want) {
			t.Errorf("%s: problems %q", version, problems)
		}
		s.kill()
	}
	// Its integers are not encoded as its version suggests.
	s := launch(t, need.JDK(t, "17", "java"), "Deopt")
	s.poke(major, []byte{99})
	s.source.Refresh(s.maps, false)
	s.wantRefusal("HotSpot 99.0.")
}

func TestLibraryReplacedOnDisk(t *testing.T) {
	t.Parallel()
	java, library := need.OwnJDK(t, "21", t.TempDir(), "cp")
	s := launch(t, java, "Shapes")
	if err := os.Remove(library); err != nil {
		t.Fatal(err)
	}
	if err := unix.Mkfifo(library, 0o600); err != nil {
		t.Fatal(err)
	}
	s.collect(2000, batch) // without privilege the symbol table is gone, and code must be seen twice
	checkShapes(t, s.collectQuiet(500), "Shapes.main")
}

func TestStrippedLibrary(t *testing.T) {
	for _, version := range need.JDKs() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			java, _ := need.OwnJDK(t, version, t.TempDir(), "objcopy", "--strip-all")
			s := launchChurn(t, java, "-XX:+UseG1GC", "-XX:+UsePerfData", "-XX:+PerfDisableSharedMem")
			traces := slices.Concat(s.collectUntil(batch, namesAJob), s.collect(600, batch), s.collect(800, 250*time.Millisecond))
			judgeChurn(s, traces)
			if name, _ := find(traces, "call_stub", code.Untiered); name == nil {
				t.Error("stub routines have no names")
			}
			if problems := strings.Join(s.source.Status().Problems, "\n"); strings.Contains(problems, "stripped") {
				t.Errorf("problems: %s", problems)
			}
		})
	}
}

func TestStrippedLibraryWithoutPerfData(t *testing.T) {
	t.Parallel()
	java, _ := need.OwnJDK(t, "21", t.TempDir(), "objcopy", "--strip-all")
	s := launchChurn(t, java, "-XX:+UseG1GC")
	const prompt = 2 * time.Millisecond
	judgeChurn(s, slices.Concat(s.collectUntil(prompt, namesAJob), s.collect(600, prompt), s.collect(800, 250*time.Millisecond)))
	if problems := s.source.Status().Problems; len(problems) == 0 || !strings.Contains(problems[0], "stripped") ||
		!strings.Contains(problems[0], "-XX:+PerfDisableSharedMem") {
		t.Errorf("problems %q", problems)
	}
}

// Whatever the registers and the stack hold, a walk ends and does not panic.
func TestGarbageCursors(t *testing.T) {
	eachJDK(t, func(t *testing.T, java string) {
		s := launch(t, java, "Shapes")
		s.collect(500, batch)
		regions, random := s.source.Code(), rand.New(rand.NewPCG(1, 2))
		const base = 0x7000_0000_0000
		word := func() uint64 {
			r := regions[random.IntN(len(regions))]
			return [...]uint64{r.Address + random.Uint64N(r.Size+512), base + 8*random.Uint64N(128), random.Uint64()}[random.IntN(3)]
		}
		for i := range 5000 {
			c := code.Cursor{Time: code.Now(), PC: word(), SP: base, FP: word(), Exact: i%2 == 0, StackBase: base}
			for range random.IntN(128) {
				c.Stack = binary.LittleEndian.AppendUint64(c.Stack, word())
			}
			for c.Exact && len(c.Registers) < 16 {
				c.Registers = append(c.Registers, word())
			}
			if traces := s.walk([]code.Cursor{c}); len(traces) > 0 && len(traces[0].names) > 128 {
				t.Fatalf("%d frames in %d bytes", len(traces[0].names), len(c.Stack))
			}
		}
	})
}
