package collector

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/past"
	"github.com/proffs/proffs/collector/internal/session"
	"github.com/proffs/proffs/collector/internal/status"
	"github.com/proffs/proffs/collector/view"
)

// Sessions is a directory of saved sessions. It needs no privilege and no collector.
type Sessions struct {
	dir  *session.Dir
	past *past.Reader

	fileName, file string // a session from elsewhere; "" for none
}

// PreviousSession is the name under which a daemon saves its counters when it ends.
const PreviousSession = "previous"

// Session is all the counters of a collector, as they were when it was saved.
type Session struct {
	Status   []Field
	Profiles []Profile
}

// OpenSessions does no I/O; the directory need not exist.
func OpenSessions(dir string) *Sessions {
	return &Sessions{dir: session.NewDir(dir), past: past.NewReader(pastDir(dir))}
}

// WithFile returns the same sessions and one more, which is a file anywhere. It hides any other of its name.
func (s *Sessions) WithFile(name, file string) *Sessions {
	return &Sessions{dir: s.dir, past: s.past, fileName: name, file: file}
}

func (s *Sessions) isFile(name string) bool { return s.file != "" && name == s.fileName }

// List returns the names of the sessions, whether or not they can be read.
func (s *Sessions) List() ([]string, error) { return s.dir.List() }

// Has reports whether a session exists.
func (s *Sessions) Has(name string) bool { return s.isFile(name) || s.dir.Has(name) }

// Delete removes a session.
func (s *Sessions) Delete(name string) error { return s.dir.Delete(name) }

// CheckName returns what a save under this name would refuse, before any work is done for it.
func (s *Sessions) CheckName(name string, replace bool) error { return s.dir.Check(name, replace) }

// Open reads a session.
func (s *Sessions) Open(name string) (Session, error) { return s.OpenWithin(name, nil) }

// OpenWithin is Open within a lease.
//
// Deprecated: plumbing between proffs's own packages.
func (s *Sessions) OpenWithin(name string, lease *Lease) (Session, error) {
	open, at := s.dir.Open, name
	if s.isFile(name) {
		open, at = s.dir.OpenFile, s.file
	}
	saved, err := open(at, lease)
	if err != nil {
		return Session{}, err
	}
	opened := Session{Status: saved.Status}
	var notes []string
	var crash time.Time
	if name == PreviousSession {
		crash = s.Crash()
	}
	if !crash.IsZero() && crash.After(saved.Time()) {
		notes = []string{fmt.Sprintf("this is the run that ended at %s; a later one was cut off at about %s and saved no session, but past/ has its samples",
			saved.Time().Format(clockLayout), crash.Format(clockLayout))}
		opened.Status = append(slices.Clip(opened.Status), Field{Key: "crashed", Value: strconv.FormatInt(crash.Unix(), 10)})
	}
	for _, k := range saved.Counters {
		k.Notes = slices.Concat(notes, k.Notes)
		opened.Profiles = append(opened.Profiles, profileOf(k))
	}
	return opened, nil
}

const clockLayout = "2006-01-02T15:04:05"

// Crash returns about when the latest daemon died that could not save PreviousSession, or the zero time if none is known to have.
func (s *Sessions) Crash() time.Time { return s.past.LastCrash() }

// Sessions returns the collector's session directory.
func (c *Collector) Sessions() *Sessions { return c.sessions }

// A save takes so much to compress, and waits so long at most for reports to leave it that.
const saveBytes, saveWait = 4 << 20, 10 * time.Second

// Save copies all counters, with their history, to a session. The live ones go on untouched.
func (c *Collector) Save(name string, replace bool) error {
	if err := c.sessions.CheckName(name, replace); err != nil {
		return err
	}
	// The names come first, as they may take long. The few samples of a wait for memory are named after it.
	complete := c.engine.AllNames()
	ready, release := c.engine.Pool().Reserve(saveBytes+c.engine.StoredBytes()/2, saveWait) // a store that is rebuilt meanwhile stays
	defer release()
	select {
	case <-ready:
	default:
		<-ready
		complete = c.engine.AllNames()
	}
	saved := c.newSession()
	snapshots, err := c.engine.Snapshots()
	if err != nil {
		return err
	}
	for _, k := range snapshots {
		saved.Counters = append(saved.Counters, status.Describe(k, c.features, complete))
	}
	return c.sessions.dir.Save(name, saved, replace, c.engine.Settings().Disk)
}

func (c *Collector) newSession() *session.Session {
	host, _ := os.Hostname() // a machine with no name is saved without one
	return &session.Session{Status: []Field{
		{Key: session.SavedKey, Value: strconv.FormatInt(time.Now().Unix(), 10)},
		{Key: "host", Value: host},
		{Key: "version", Value: c.config.Version},
	}}
}

// SaveView saves the view of a profile as a session's default counter. Nothing of other processes goes with it, so the options
// that choose a counter's targets are left out. path says where the view was.
func (c *Collector) SaveView(name string, replace bool, path string, p Profile) error {
	saved := c.newSession()
	saved.Status = append(saved.Status, Field{Key: "view", Value: path})
	k := session.Counter{Name: engine.DefaultCounter, Event: p.Event, Unit: p.Unit, Notes: p.Notes, Samples: view.Extract(p.View)}
	summary := view.Of(k.Samples).Summary()
	for _, line := range p.PublicStatus {
		switch line.Key {
		case "event":
			line.Value = p.Event
		case "since":
			line.Value = strconv.FormatInt(summary.Since.Unix(), 10)
		}
		k.Status = append(k.Status, line)
	}
	k.Count, k.Status = summary.Value, append(k.Status, status.Number("lost", p.Lost))
	saved.Counters = []session.Counter{k}
	return c.sessions.dir.Save(name, saved, replace, c.engine.Settings().Disk)
}

// HasSamples reports whether any counter has taken a sample since its last reset.
func (c *Collector) HasSamples() bool {
	c.engine.Samples(engine.ReadTimeout)
	return c.engine.HasSamples()
}
