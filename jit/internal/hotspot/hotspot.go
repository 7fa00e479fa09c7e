// Package hotspot names and unwinds the generated code of a running HotSpot JVM (JDK 8 or later) by reading its
// memory. The JVM needs no flag, and is never stopped, signalled or written to.
//
// Memory is read some milliseconds after the sample was taken, and meanwhile the JVM may have freed a method or its
// code and put another in its place. So whatever is cached carries a validity (validity.go): the times at which it is
// proved to have been there. A sample outside those times is [unknown].
//
// internal/vm decodes the JVM's structures, and internal/frames finds callers in machine code. This package adds the
// caches of CodeBlobs (blobs.go), Methods (methods.go) and addresses (sites.go, returns.go), the JVM's counters that
// tell when those may be stale (counters.go, guards.go), their eviction (trim.go), the unwinder (step.go), virtual
// threads (virtual.go) and the names of threads (threads.go).
package hotspot

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/vm"
	"github.com/proffs/proffs/jit/internal/jitsym"
	"github.com/proffs/proffs/jit/internal/journal"
	"github.com/proffs/proffs/jit/internal/remote"
)

const (
	// The backoff between attempts to open a JVM. One sets up its code cache within milliseconds, but a program may
	// load libjvm.so and never start it.
	firstRetry, shortRetry, lastRetry = 5 * time.Millisecond, 100 * time.Millisecond, 10 * time.Second
	// maxFailures is how many other errors are put down to a library that is still being loaded.
	maxFailures = 10
)

const libraryName = "libjvm.so"

// Runtime is the HotSpot JVM.
type Runtime struct{}

// Detect reports whether a mapping is of libjvm.so.
func (Runtime) Detect(m code.Mapping) bool { return elfsym.IsNamed(m.Path, libraryName) }

// NamesThreads implements code.ThreadNamingRuntime.
func (Runtime) NamesThreads() {}

// Attach returns the source for a process.
func (Runtime) Attach(t code.Target) code.Source {
	return &source{memory: remote.Of(int(t.PID)), target: t}
}

// source is a process that may hold a JVM.
type source struct {
	journal.Journal
	target  code.Target
	memory  *remote.Memory
	jvm     *jvm // nil until it has been opened
	hurried atomic.Bool
	seen    code.Mappings // those of the last Refresh

	retry    time.Duration
	retryAt  code.Time
	failures int
	gaveUp   bool
}

func (s *source) Refresh(maps code.Mappings, exited bool) (late bool, again time.Duration) {
	if exited {
		s.memory.Abandon()
	}
	// OpenJ9 has a libjvm.so too, which loads the rest of it.
	if s.jvm == nil && code.HasAdded(maps, s.seen, isOpenJ9) {
		s.SetStatus("", "")
		s.gaveUp = true
	}
	if s.seen = maps; s.jvm == nil && !s.gaveUp {
		if again = s.open(code.List(maps)); s.jvm == nil {
			return false, again
		}
	}
	if s.jvm == nil {
		return false, 0
	}
	again, hurried := s.jvm.refresh(maps)
	s.hurried.Store(hurried)
	return false, again
}

func (s *source) Hurried() bool { return s.hurried.Load() }

func isOpenJ9(m code.Mapping) bool {
	host, _ := jitsym.Recognise(m)
	return host.Kind == jitsym.OpenJ9
}

// open tries to open the JVM, and says when to try again.
func (s *source) open(maps []code.Mapping) time.Duration {
	i := slices.IndexFunc(maps, Runtime{}.Detect)
	if i < 0 {
		return 0
	}
	// While the backoff is short, try at every batch anyway: the batch may hold the first Java frames.
	if wait := time.Duration(s.retryAt - code.Now()); wait > shortRetry && !s.memory.Gone() {
		return wait
	}
	var err error
	if s.jvm, err = openJVM(s.target, s.memory, maps[i].Start, &s.Journal); err == nil {
		return 0
	}

	var version *vm.VersionError
	runtime, problem := "hotspot", ""
	s.gaveUp = true
	switch {
	case errors.As(err, &version):
		runtime += " " + version.Version.String()
		problem = err.Error() + "; for names, run it with -XX:+PreserveFramePointer and an agent that writes a jitdump or a perf map"
	case errors.Is(err, fs.ErrPermission):
		problem = "the JVM's memory may not be read; run proffs as root or with CAP_SYS_PTRACE, " +
			"or as the JVM's user with the sysctl kernel.yama.ptrace_scope at 0"
	case s.memory.Gone(), errors.Is(err, fs.ErrNotExist):
		problem = "the JVM exited before it could be read; profile one that runs for longer"
	case errors.Is(err, vm.ErrStarting), foreign.Passing(err):
		problem, s.gaveUp = err.Error(), false
	default:
		s.failures++
		problem, s.gaveUp = fmt.Sprintf("the JVM cannot be read: %v", err), s.failures >= maxFailures
	}
	s.SetStatus(runtime, "", problem)
	if s.gaveUp {
		return 0
	}
	s.retry = min(max(s.retry*3/2, firstRetry), lastRetry)
	s.retryAt = code.Now() + code.Time(s.retry)
	return s.retry
}

func (s *source) Step(c *code.Cursor) (code.Step, bool) {
	if s.jvm == nil || !s.jvm.vm.InCodeCache(c.PC) {
		return code.Step{}, false
	}
	return s.jvm.step(c), true
}

func (s *source) Splice(stack *code.NativeStack) (code.Spliced, bool) {
	if s.jvm == nil {
		return code.Spliced{}, false
	}
	return s.jvm.virtual.complete(stack)
}

func (s *source) ThreadName(thread code.Thread) string {
	if s.jvm == nil {
		return ""
	}
	return s.jvm.threads.of(thread)
}

// Names returns nil: no name is provisional, as what cannot be proved at once cannot be proved later.
func (s *source) Names(uint64, code.Time, code.Time) []code.Span { return nil }

func (s *source) Close() {
	s.memory.Abandon()
	if s.jvm != nil {
		s.jvm.virtual.close()
	}
	s.jvm, s.seen, s.gaveUp = nil, nil, true
	s.hurried.Store(false)
	s.Cached.Store(0)
}
