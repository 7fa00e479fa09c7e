package procs

import (
	"testing"

	"github.com/proffs/proffs/collector/internal/perf"
)

// story tells a table of processes, one moment after another. Process 1 is a shell of user 1000.
type story struct {
	*Table
	now Time
}

func newStory(t *testing.T) *story {
	table, _ := newTestTable(t)
	s := &story{Table: table, now: 10}
	s.found(s.run(1, false), 1000)
	return s
}

func (s *story) next() Time { s.now++; return s.now }

func (s *story) fork(parent, pid int32) *Process {
	s.Fork(perf.Task{PID: pid, TID: pid, ParentPID: parent, ParentTID: parent}, s.next())
	return s.Find(pid)
}

func (s *story) run(pid int32, setuid bool) *Process {
	s.Comm(perf.Comm{PID: pid, TID: pid, Name: "program", Exec: true}, s.next())
	if setuid {
		s.exit(pid)
	}
	s.Map(perf.Mmap{PID: pid, Start: 4096, Length: 4096, Path: "/bin/program"}, s.next())
	return s.Find(pid)
}

func (s *story) exit(pid int32) { s.Exit(perf.Task{PID: pid, TID: pid}, s.next()) }

func (s *story) found(p *Process, uid uint32) {
	s.apply(&reading{request: request{process: p, pid: p.PID}, from: s.next(), to: s.next(), status: status{uid: uid, hasMemory: true}})
}

func (s *story) gone(p *Process) {
	s.apply(&reading{request: request{process: p, pid: p.PID}, from: s.next(), to: s.next(), gone: true})
}

func TestOwners(t *testing.T) {
	for name, c := range map[string]struct {
		tell  func(*story) *Process
		shown bool
	}{
		"a brief child of a brief child": {func(s *story) *Process {
			s.fork(1, 2)
			s.run(2, false)
			s.fork(2, 3)
			p := s.run(3, false)
			s.exit(3)
			s.exit(2)
			s.gone(p)
			return p
		}, true},
		"a brief child of one that had not been asked": {func(s *story) *Process {
			parent := s.run(2, false)
			parent.reading = true
			p := s.fork(2, 3)
			s.gone(p)
			s.found(parent, 1000)
			return p
		}, true},
		"one found without its memory": {func(s *story) *Process {
			p := s.fork(1, 2)
			s.apply(&reading{request: request{process: p, pid: 2}, from: s.next(), to: s.next(), status: status{uid: 1000, private: true}})
			return p
		}, true},
		"what a setuid program runs": {func(s *story) *Process {
			s.fork(1, 2)
			s.run(2, true)
			p := s.run(2, false)
			s.gone(p)
			return p
		}, false},
		"a setuid program that gave its privilege up": {func(s *story) *Process {
			s.fork(1, 2)
			p := s.run(2, true)
			s.found(p, 1000)
			return p
		}, false},
		"one whose PID had passed to the user's program": {func(s *story) *Process {
			p := s.run(2, false)
			s.run(2, false)
			s.found(p, 1000)
			return p
		}, false},
		"one born after a gap in the records": {func(s *story) *Process {
			s.Distrust(s.next())
			p := s.fork(1, 2)
			s.gone(p)
			return p
		}, false},
		"one that was root's before": {func(s *story) *Process {
			p := s.run(2, false)
			s.found(p, 0)
			s.found(p, 1000)
			return p
		}, false},
	} {
		if p := c.tell(newStory(t)); (p.UID == 1000 && !p.Private) != c.shown {
			t.Errorf("%s: uid %d, private %v; want shown %v", name, p.UID, p.Private, c.shown)
		}
	}
}

func TestASetuidExecIsNoExit(t *testing.T) {
	s := newStory(t)
	if p := s.run(1, true); p.End != 0 || !s.Tracked(p) || !p.HasThread(1) {
		t.Errorf("it is %+v", p)
	}
}
