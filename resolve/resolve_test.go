package resolve

import (
	"math/bits"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/arch"
)

// A file that cannot be opened is announced to Changes, and a callback that panics is logged.
func TestTheZeroConfigWorks(t *testing.T) {
	r := New(Config{})
	defer r.Close()
	p := r.NewProcess(PID(os.Getpid()), 0)
	p.Map(Mapping{Start: 0x1000, End: 0x2000, Path: filepath.Join(t.TempDir(), "gone"), BuildID: "ab"}, 0)
	var site *Site
	p.Defer(&Sample{IP: 0x1000}, func(stack *Stack) { site = stack.Sites[0] })
	r.Expire(0) // which names the frame before the load has ended, so that it is renamed
	p.Defer(&Sample{IP: 0x1000}, func(*Stack) { panic("broken") })
	for ; r.Waiting(0); time.Sleep(time.Millisecond) {
		r.Deliver()
	}
	if hint := site.Place().Hint; !strings.Contains(hint, "deleted or replaced") {
		t.Errorf("the hint is %q", hint)
	}
}

func TestRegisterMaskAgreesWithTheArchitecture(t *testing.T) {
	if sampled := bits.OnesCount64(RegisterMask); sampled != 0 && sampled != len(arch.Host.PerfOrder) {
		t.Errorf("%d registers are sampled, and %d expected", sampled, len(arch.Host.PerfOrder))
	}
}

func TestExpireStalledSparesOtherProcesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := New(Config{})
		defer r.Close()
		finished := map[PID]bool{}
		for pid := range PID(2) { // with no Deliver, neither worker starts
			r.NewProcess(pid, 0).Defer(&Sample{}, func(*Stack) { finished[pid] = true })
			time.Sleep(time.Second)
		}
		if r.ExpireStalled(0, 2*time.Second); !finished[0] || finished[1] {
			t.Errorf("finished: %v", finished)
		}
	})
}

// An image remembers who last ran it, and lives much longer.
func TestALoadedImageDoesNotHoldAnExitedProcess(t *testing.T) {
	r := New(Config{})
	defer r.Close()
	p := r.NewProcess(PID(os.Getpid()), 0)
	p.Adopt(must(ReadMappings(PID(os.Getpid()))), jit.Now())
	sample := &Sample{Time: jit.Now(), IP: uint64(reflect.ValueOf(New).Pointer())}
	for p.Defer(sample, func(*Stack) {}); r.Waiting(sample.Time); time.Sleep(time.Millisecond) {
		r.Deliver()
	}
	p.Exit()
	exited := weak.Make(p)
	for deadline := time.Now().Add(10 * time.Second); exited.Value() != nil; runtime.GC() {
		if r.Deliver(); time.Now().After(deadline) {
			t.Fatal("the process is still held")
		}
	}
	if len(r.images.Loaded()) == 0 {
		t.Error("no image is loaded")
	}
}

func TestMappingsAreCountedOnceUntilTheirProcessExits(t *testing.T) {
	const count, page = 1000, 4096
	r := New(Config{})
	defer r.Close()
	held := func() int { return r.Tidy(1<<30, 1<<30) }
	mapAt := func(p *Process, i uint64) {
		p.Map(Mapping{Start: i * page, End: (i + 1) * page, Path: "/lib/a.so", Inode: 1}, 1)
	}
	before, parent := held(), r.NewProcess(1, 0)
	for i := range uint64(2 * count) {
		mapAt(parent, i%count)
	}
	each := (held() - before - processBytes) / count
	if each < 100 || each > 400 {
		t.Errorf("a mapping counts for %d bytes", each)
	}
	child := parent.Fork(2, 2)
	if mapAt(child, count); held() != before+2*processBytes+(count+1)*each {
		t.Errorf("with one more in a child they take %d bytes, at %d each", held()-before, each)
	}
	child.Exit()
	parent.Exit()
	if mapAt(child, count+1); held() != before {
		t.Errorf("%d bytes are left", held()-before)
	}
}

func TestAReleasedProcessKeepsNoMappings(t *testing.T) {
	r := New(Config{})
	defer r.Close()
	p := r.NewProcess(PID(os.Getpid()), 0)
	p.Map(Mapping{Start: 0x1000, End: 0x2000, Path: "//anon"}, 1) // which starts a runtime's worker
	mapping := weak.Make(p.space.Find(0x1000))
	p.Exit()
	for deadline := time.Now().Add(time.Minute); mapping.Value() != nil; time.Sleep(time.Millisecond) {
		r.Deliver()
		p.Release()
		if runtime.GC(); time.Now().After(deadline) {
			t.Fatal("it is still held")
		}
	}
	if !p.HasRuntime() || p.Refresh() != nil {
		t.Error("it has no runtime, or one that is still read")
	}
}

func TestSamplesWaitUpToTheShareWhileTheBudgetIsSqueezed(t *testing.T) {
	r := New(Config{})
	defer r.Close()
	r.SetShare(8 << 20)
	r.Tidy(2<<20, 0)
	p, full := r.NewProcess(1, 0), false
	for !full { // with no Deliver, no worker starts
		p.Defer(&Sample{Stack: make([]byte, 1<<20)}, func(*Stack) { full = true })
	}
	if held := r.queue.Bytes(); held < 6<<20 || held > 8<<20 {
		t.Errorf("%d bytes wait", held)
	}
}

func TestAnExpiredSampleDoesNotWaitForTablesOnDisk(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	r := New(Config{})
	defer r.Close()
	r.Tidy(0, 0)
	p := r.NewProcess(PID(os.Getpid()), 0)
	p.Adopt(must(ReadMappings(PID(os.Getpid()))), jit.Now())
	name := func(function any, finish func(Time)) (method string) {
		sample := &Sample{Time: jit.Now(), IP: uint64(reflect.ValueOf(function).Pointer())}
		for p.Defer(sample, func(s *Stack) { method = s.Sites[0].Place().Frames[0].Method }); r.Waiting(sample.Time); time.Sleep(time.Millisecond) {
			finish(sample.Time)
		}
		return method
	}
	deliver := func(Time) { r.Deliver() }
	name(New, deliver)
	if expired, next := name(ReadMappings, r.Expire), name(ReadMappings, deliver); expired != "[unknown]" || !strings.HasSuffix(next, "ReadMappings") {
		t.Errorf("it is %s, and the next one there %s", expired, next)
	}
}
