package collector

import (
	"os"
	"strconv"
	"time"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/session"
	"github.com/proffs/proffs/collector/internal/status"
)

// Sessions is a directory of saved sessions. It needs no privilege and no collector.
type Sessions struct{ dir *session.Dir }

// Session is all the counters of a collector, as they were when it was saved.
type Session struct {
	Status   []Field
	Profiles []Profile
}

// OpenSessions does no I/O; the directory need not exist.
func OpenSessions(dir string) *Sessions { return &Sessions{session.NewDir(dir)} }

// List returns the names of the sessions, whether or not they can be read.
func (s *Sessions) List() ([]string, error) { return s.dir.List() }

// Has reports whether a session exists.
func (s *Sessions) Has(name string) bool { return s.dir.Has(name) }

// Delete removes a session.
func (s *Sessions) Delete(name string) error { return s.dir.Delete(name) }

// CheckName returns what a save under this name would refuse, before any work is done for it.
func (s *Sessions) CheckName(name string, replace bool) error { return s.dir.Check(name, replace) }

// Open reads a session.
func (s *Sessions) Open(name string) (Session, error) {
	saved, err := s.dir.Open(name)
	if err != nil {
		return Session{}, err
	}
	opened := Session{Status: saved.Status}
	for _, k := range saved.Counters {
		opened.Profiles = append(opened.Profiles, profileOf(k))
	}
	return opened, nil
}

// Sessions returns the collector's session directory.
func (c *Collector) Sessions() *Sessions { return c.sessions }

// Save copies all counters, with their history, to a session. The live ones go on untouched.
func (c *Collector) Save(name string, replace bool) error {
	if err := c.sessions.CheckName(name, replace); err != nil {
		return err
	}
	complete := c.engine.AllNames()
	host, _ := os.Hostname() // a machine with no name is saved without one
	saved := &session.Session{Status: []Field{
		{Key: "saved", Value: strconv.FormatInt(time.Now().Unix(), 10)},
		{Key: "host", Value: host},
		{Key: "version", Value: c.config.Version},
	}}
	snapshots, err := c.engine.Snapshots()
	if err != nil {
		return err
	}
	for _, k := range snapshots {
		saved.Counters = append(saved.Counters, status.Describe(k, c.features, complete))
	}
	return c.sessions.dir.Save(name, saved, replace, c.engine.Settings().Disk)
}

// HasSamples reports whether any counter has taken a sample since its last reset.
func (c *Collector) HasSamples() bool {
	c.engine.Samples(engine.ReadTimeout)
	return c.engine.HasSamples()
}
