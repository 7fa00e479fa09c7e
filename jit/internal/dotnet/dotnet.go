// Package dotnet names and unwinds the managed code of a running .NET process (8 or later, on x86-64) by reading its
// memory: what the JIT has compiled, and the ReadyToRun code that is mapped from PE files.
//
// internal/clr finds an address's method in the runtime's tables, internal/metadata its name in its assembly, and
// internal/winunwind its caller. For a line, internal/ilmap gives the address's IL, and internal/metadata reads the PDB.
// This package caches those answers, and proves them for code that can be freed.
package dotnet

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/dotnet/internal/clr"
	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/jit/internal/journal"
	"github.com/proffs/proffs/jit/internal/procfile"
	"github.com/proffs/proffs/jit/internal/remote"
)

const (
	libraryName = "libcoreclr.so"
	// warmUp is how long samples are looked up promptly. A process's exit costs the new names of one batch, which would be
	// much of a short profile.
	warmUp = code.Time(5 * time.Second)
	// maxFailures is how many errors are put down to a library that is still being loaded.
	maxFailures = 20
	perfMapHint = "; for names, start it with DOTNET_PerfMapEnabled=1"
)

// versionDirectory matches the name of the directory in which a shared runtime is installed.
var versionDirectory = regexp.MustCompile(`^[0-9]+\.[0-9]+\.[0-9]+[-.\w]*$`)

// Runtime is CoreCLR.
type Runtime struct{}

// Detect reports whether a mapping is of libcoreclr.so.
func (Runtime) Detect(m code.Mapping) bool { return elfsym.IsNamed(m.Path, libraryName) }

// IsLinkedInto reports whether a program is a self-contained single file.
func (Runtime) IsLinkedInto(t code.Target, program code.Mapping) bool {
	exports, err := elfsym.ExportsOf(remote.Of(int(t.PID)), program)
	return err == nil && exports.Lookup("DotNetRuntimeInfo").Address != 0
}

// MayClaim reports whether a mapping may be of an assembly.
func (Runtime) MayClaim(m code.Mapping) bool {
	return strings.EqualFold(path.Ext(procfile.Undeleted(m.Path)), ".dll")
}

// Attach returns the source for a process.
func (Runtime) Attach(t code.Target) code.Source {
	return &source{process: procfile.NewProcess(t), memory: remote.Of(int(t.PID))}
}

// source is a process that may hold a runtime.
type source struct {
	journal.Journal
	process  *procfile.Process
	memory   *remote.Memory
	identity remote.Identity
	cache    *cache // nil until the runtime has been opened
	openedAt code.Time
	failures int
}

func (s *source) Refresh(maps code.Mappings, exited bool) (late bool, again time.Duration) {
	if exited {
		s.memory.Abandon()
	}
	if s.cache == nil && s.failures < maxFailures {
		all := code.List(maps)
		if i := slices.IndexFunc(all, Runtime{}.Detect); i >= 0 {
			s.open(all[i])
		} else if program, ok := s.process.Program(all); ok {
			s.open(program)
		}
	}
	if s.cache != nil {
		_ = s.memory.ReadVerified(&s.identity) // if the PID is another's by now, all later reads fail
		s.MayDefer.Store(code.Now() > s.openedAt+warmUp)
		if s.cache.pdbs.regrow(code.Now()) {
			s.cache.empty() // its functions lack their lines
		}
		s.cache.trim(cacheBudget)
	}
	return false, 0
}

// Trim implements code.Trimmer.
func (s *source) Trim(limit int, _ code.Time) []*code.Name {
	if k := s.cache; k != nil && s.Bytes() > limit {
		s.TrimLoads(limit / 8)
		if k.pdbs.shrink(limit) {
			k.empty() // its assemblies hold them too
		}
		k.trim(max(limit-(s.Bytes()-k.bytes()), minCacheBytes))
	}
	return nil
}

func (s *source) open(library code.Mapping) {
	runtime, err := s.read(library)
	name := "dotnet"
	if directory := path.Base(path.Dir(library.Path)); versionDirectory.MatchString(directory) &&
		path.Base(path.Dir(path.Dir(library.Path))) == "Microsoft.NETCore.App" {
		name += " " + directory
	} else if err == nil && runtime.Major != 0 {
		name += " " + strconv.Itoa(runtime.Major)
	}
	if err == nil {
		s.cache, s.openedAt = newCache(runtime, s.memory, &s.Journal), code.Now()
		s.SetStatus(name, "dotnet")
		return
	}
	problem := fmt.Sprintf("the runtime cannot be read: %v", err) + perfMapHint
	switch _, unsupported := errors.AsType[*clr.UnsupportedError](err); {
	case unsupported:
		problem, s.failures = err.Error()+perfMapHint, maxFailures
	case errors.Is(err, fs.ErrPermission):
		problem, s.failures = "the runtime's memory may not be read; run proffs as root or with CAP_SYS_PTRACE, "+
			"or start the program with DOTNET_PerfMapEnabled=1", maxFailures
	case s.memory.Gone():
		problem, s.failures = "the process exited before it could be read; profile one that runs for longer", maxFailures
	case errors.Is(err, clr.ErrStarting):
		problem = err.Error()
	default:
		s.failures++
	}
	s.SetStatus(name, "", problem)
}

func (s *source) read(library code.Mapping) (*clr.Runtime, error) {
	if code.Host != code.AMD64 {
		return nil, &clr.UnsupportedError{Reason: "proffs reads .NET only on x86-64, and this is " + code.Host.String()}
	}
	var err error
	if s.identity, err = s.memory.Identity(); err != nil {
		return nil, err
	}
	exports, err := elfsym.ExportsOf(s.memory, library)
	if err != nil {
		return nil, err
	}
	return clr.Open(s.memory, exports)
}

func (s *source) Step(c *code.Cursor) (code.Step, bool) {
	if s.cache == nil {
		return code.Step{}, false
	}
	return s.cache.step(c)
}

func (s *source) Claim(c *code.Cursor) (code.Claim, bool) {
	if s.cache == nil || c.Stuck {
		return code.Claim{}, false
	}
	step, ok := s.cache.step(c)
	s.cache.claimed[0] = step.Name
	return code.Claim{Names: s.cache.claimed[:], Stepped: step.Unwind == code.Stepped}, ok
}

// Names returns nil, as no name is provisional.
func (s *source) Names(uint64, code.Time, code.Time) []code.Span { return nil }

func (s *source) Close() {
	s.memory.Abandon()
	s.cache, s.failures = nil, maxFailures
	s.Cached.Store(0)
}
