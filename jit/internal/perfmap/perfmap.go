// Package perfmap follows /tmp/perf-PID.map, in which a runtime writes a line for each piece of code that it generates.
//
// The lines have no times. So each is bounded by when it appeared: between two fstats of the file, or closer than that
// where its mtime and ctime allow. A sample is ambiguous only if it falls within the bounds of a line that reused an
// address.
package perfmap

import (
	"errors"
	"fmt"
	"os"
	"path"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/codemap"
	"github.com/proffs/proffs/jit/internal/jitsym"
	"github.com/proffs/proffs/jit/internal/procfile"
)

const unorderedHint = "a perf map has no times, so samples taken while it gave an address a new name are [ambiguous]; " +
	"a jitdump has times"

// While there is no map, /tmp is resolved again and again, as a process can change its root and its user. It does that
// mostly when it starts, so the pause grows from the one bound to the other.
const minSearchPause, maxSearchPause = code.Time(time.Second), code.Time(10 * time.Second)

// Runtime is any runtime that may write a perf map.
type Runtime struct{}

// Detect implements code.Runtime. No mapping marks a map, so this fires for whatever may generate code.
func (Runtime) Detect(m code.Mapping) bool {
	const kernelHalf = 1 << 63 // [vsyscall] is there, in every process
	if m.Path == "" && m.Start < kernelHalf || path.Base(procfile.Undeleted(m.Path)) == "libjvm.so" {
		return true
	}
	_, known := jitsym.Recognise(m)
	return known
}

// Attach implements code.Runtime.
func (Runtime) Attach(t code.Target) code.Source {
	return &source{Map: codemap.New("perfmap", unorderedHint), process: procfile.NewProcess(t), attached: code.Now()}
}

type source struct {
	*codemap.Map
	process  *procfile.Process
	tmp      *procfile.Dir // held, so that a map written at exit is found
	name     string
	attached code.Time
	searched code.Time
	refused  procfile.ID
	follower follower
	ended    bool
}

// Refresh implements code.Source.
func (s *source) Refresh(_ code.Mappings, exited bool) (late bool, again time.Duration) {
	if s.ended {
		return false, 0
	}
	s.find(exited)
	if s.follower.file == nil {
		return false, 0
	}
	late, err := s.follower.catchUp(s.Map, exited)
	if err != nil {
		s.Discard(err)
		s.release()
		return false, 0
	}
	if s.follower.behind() && !exited {
		return late, procfile.RetryDelay
	}
	return late, 0
}

// find opens the map if there is a new one.
func (s *source) find(exited bool) {
	pause := minSearchPause
	if s.tmp != nil && s.refused == (procfile.ID{}) {
		pause = min(max((s.searched-s.attached)/2, minSearchPause), maxSearchPause)
	}
	due := code.Now()-s.searched > pause
	if s.follower.file == nil && due && !exited {
		s.searched = code.Now()
		s.openTmp()
	}
	if s.tmp == nil {
		if exited && s.process.InnerPID == 0 && len(s.Status().Problems) == 0 {
			s.AddProblem(procfile.ErrGone)
		}
		return
	}
	id, exists := s.tmp.Lookup(s.name)
	if !exists || id == s.refused && !due && !exited || s.follower.file != nil && id == s.follower.file.ID {
		return
	}
	s.searched = code.Now()
	if !exited {
		// The process may have changed its user. If it has just exited, the users known so far are used.
		_ = s.process.Identify()
	}
	file, err := s.tmp.Open(s.name)
	if err != nil {
		s.refused = id
		if !errors.Is(err, os.ErrNotExist) {
			s.AddProblem(err)
		}
		return
	}
	s.follower.switchTo(file)
}

func (s *source) openTmp() {
	tmp, err := s.process.OpenDir("/tmp")
	if err != nil {
		if s.tmp == nil && !errors.Is(err, os.ErrNotExist) {
			s.AddProblem(err)
		}
		return
	}
	if s.tmp != nil {
		s.tmp.Close()
	}
	s.tmp, s.name = tmp, fmt.Sprintf("perf-%d.map", s.process.InnerPID)
}

func (s *source) release() {
	if s.tmp != nil {
		s.tmp.Close()
	}
	if s.follower.file != nil {
		s.follower.file.Close()
	}
	s.tmp, s.follower, s.ended = nil, follower{}, true
}

// Close implements code.Source.
func (s *source) Close() {
	s.release()
	s.Map.Close()
}
