// Package jitdump follows jit-PID.dump, in which a runtime records each piece of code that it generates or moves, with the
// time, and perhaps with source lines and unwinding rules. The runtime maps the file executable to show where it is.
//
// Runtimes buffer the file with no bound in time, so names are provisional from about the last record read. The file is
// held open to the end, because what is flushed at exit must be read even if no path leads to it by then.
package jitdump

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/codemap"
	"github.com/proffs/proffs/jit/internal/procfile"
)

const (
	maxBacklog    = 4 << 30
	retryEvery    = code.Time(time.Second)
	unorderedHint = "a jitdump's times are not by CLOCK_MONOTONIC, so code at a reused address is [ambiguous]; " +
		"have the runtime use that clock (for some, unset JITDUMP_USE_ARCH_TIMESTAMP)"
)

// Runtime is any runtime that writes a jitdump.
type Runtime struct{}

// Detect implements code.Runtime.
func (Runtime) Detect(m code.Mapping) bool {
	_, ok := writerOf(m)
	return ok
}

// writerOf returns the PID in the name of a mapped dump: jit-PID.dump, or jit-PID-SUFFIX.dump.
func writerOf(m code.Mapping) (int, bool) {
	name, isDump := strings.CutSuffix(procfile.Undeleted(m.Path), ".dump")
	if !isDump {
		return 0, false
	}
	name, isJIT := strings.CutPrefix(path.Base(name), "jit-")
	digits, _, _ := strings.Cut(name, "-")
	pid, err := strconv.Atoi(digits)
	return pid, isJIT && err == nil
}

// Attach implements code.Runtime.
func (Runtime) Attach(t code.Target) code.Source {
	return &source{Map: codemap.New("jitdump", unorderedHint), process: procfile.NewProcess(t)}
}

type source struct {
	*codemap.Map
	process  *procfile.Process
	file     *procfile.File
	offset   int64 // of the next record; 0 until the header has been read
	replay   replay
	lead     code.Time // see replay
	searched code.Time
	seen     code.Mappings // those of the last Refresh before the dump was opened
	ended    bool
}

// Refresh implements code.Source.
func (s *source) Refresh(maps code.Mappings, exited bool) (late bool, again time.Duration) {
	if s.file == nil && !s.ended {
		s.find(maps)
	}
	if s.file == nil {
		return false, 0
	}
	before := s.offset
	finished, err := s.read(exited)
	switch {
	case errors.Is(err, errCorrupt), errors.Is(err, errCut):
		// The records so far hold up to their own time. The unreadable rest may have replaced any of them since.
		s.AddProblem(fmt.Errorf("stopped reading %s at byte %d: %w; later samples have no names", s.file.Path, s.offset, err))
		s.SetProgress(codemap.Never, s.replay.latest+1)
		s.release()
		return true, 0
	case err != nil:
		s.Discard(err)
		s.release()
		return false, 0
	case !finished:
		s.SetProgress(s.replay.finalBefore(), s.replay.latest)
		if exited {
			s.AddProblem(fmt.Errorf("the end of %s was not read: it took too long", s.file.Path))
			return true, 0
		}
		return true, procfile.RetryDelay
	case exited:
		s.SetProgress(codemap.Never, codemap.Never)
	default:
		s.SetProgress(s.replay.finalBefore(), codemap.Never)
	}
	return s.offset != before, 0
}

// find opens the process's own dump. A forked child also has its parent's mapped.
func (s *source) find(maps code.Mappings) {
	isNew := code.HasAdded(maps, s.seen, Runtime{}.Detect)
	if s.seen = maps; !isNew && code.Now()-s.searched < retryEvery {
		return
	}
	var dumps []code.Mapping
	for _, m := range code.List(maps) {
		if (Runtime{}).Detect(m) {
			m.Path = procfile.Undeleted(m.Path)
			dumps = append(dumps, m)
		}
	}
	s.searched = code.Now()
	if err := s.process.Identify(); err != nil {
		if s.process.InnerPID == 0 {
			s.AddProblem(err)
		}
		return
	}
	for _, m := range dumps {
		if writer, _ := writerOf(m); writer == s.process.InnerPID {
			s.lead = s.process.ClockLead()
			var err error
			if s.file, err = s.process.OpenMapped(m); err != nil {
				s.AddProblem(err)
			}
			return
		}
	}
	if len(dumps) > 0 {
		s.AddProblem(fmt.Errorf("ignored %s: it is another process's, and code inherited through a fork has no names", dumps[0].Path))
	}
}

var errCut = errors.New("the file has been cut short")

// read applies what is new, for a bounded time, and reports whether that was all.
func (s *source) read(exited bool) (finished bool, err error) {
	snapshot, err := s.file.Snapshot()
	if err != nil {
		return false, err
	}
	if snapshot.Size < s.offset {
		return false, errCut
	}
	if s.offset == 0 {
		if err := s.file.CheckFresh(snapshot); err != nil {
			s.AddProblem(err) // it is checked again, as the runtime may be about to truncate it
			return true, nil
		}
		if err := s.readHeader(snapshot); err != nil {
			return false, fmt.Errorf("ignored %s: %w", s.file.Path, err)
		}
	}
	if s.offset == 0 || s.offset == snapshot.Size {
		return true, nil
	}
	if err := s.file.CheckBacklog(snapshot.Size-s.offset, maxBacklog); err != nil {
		return false, err
	}
	r := reader{file: s.file, offset: s.offset, size: snapshot.Size}
	finished, err = s.replay.run(&r, snapshot.After, procfile.Deadline(exited))
	s.offset = r.offset
	if err != nil && !errors.Is(err, errCorrupt) {
		return false, fmt.Errorf("ignored %s: %w", s.file.Path, err)
	}
	if exited && finished && s.offset < snapshot.Size {
		s.AddProblem(fmt.Errorf("%s ends within a record: the process died before it wrote all, so names may be missing", s.file.Path))
	}
	return finished, err
}

// readHeader leaves the offset at 0 if the header is still in the runtime's buffer.
func (s *source) readHeader(snapshot procfile.Snapshot) error {
	var b [headerSize]byte
	if snapshot.Size < headerSize {
		s.Begin()
		return nil
	}
	if _, err := s.file.ReadAt(b[:], 0); err != nil {
		return err
	}
	h, err := parseHeader(&b)
	if err != nil {
		return err
	}
	if h.pid != s.process.InnerPID {
		return fmt.Errorf("its header says that process %d wrote it", h.pid)
	}
	s.Begin()
	if snapshot.Size < h.size {
		return nil
	}
	s.offset = h.size
	s.replay = replay{regions: s.Map, path: s.file.Path, started: s.process.Start() - minDisorder, untimed: h.archClock, lead: s.lead}
	if h.archClock {
		s.AddProblem(fmt.Errorf("the times in %s are by the CPU's own clock, so code at a reused address is [ambiguous]", s.file.Path))
	}
	return nil
}

func (s *source) release() {
	if s.file != nil {
		s.file.Close()
	}
	s.file, s.replay, s.ended = nil, replay{}, true
}

// Close implements code.Source.
func (s *source) Close() {
	s.release()
	s.seen = nil
	s.Map.Close()
}
