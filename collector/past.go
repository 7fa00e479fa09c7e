package collector

import (
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/past"
	"github.com/proffs/proffs/collector/internal/past/file"
	"github.com/proffs/proffs/collector/internal/past/read"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/status"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/collector/view"
)

// Window is the part of a counter's past that one read needs.
type Window struct {
	From, To time.Time // To is excluded; the zero time leaves that end open
	// ActivityOnly asks only for when each process ran: no stack, thread or CPU. That is quick over days, and keeps finer times.
	ActivityOnly bool
	// Timeless says that the reader does not ask when within the window a sample was taken. That leaves room for more stacks.
	Timeless bool
}

// Past is the samples that the daemons of a session directory have kept on disk.
type Past struct {
	files *past.Reader
	live  *Collector // nil with no daemon
}

func pastDir(sessionDir string) string { return filepath.Join(sessionDir, "past") }

// Past returns the directory's past as it is on disk. It needs no collector.
func (s *Sessions) Past() *Past { return &Past{files: s.past} }

// Past returns the past of the collector's session directory, up to the moment of each read.
func (c *Collector) Past() *Past { return &Past{c.sessions.past, c} }

// KeepPast adds all counters' samples to the past until Close, within the settings retain and retain-bytes. It may be called
// once: after those have been set, and before there are counters.
func (c *Collector) KeepPast() error {
	err := refusal.New(refusal.Busy, "the past needs a session directory, and can start only once and before there are counters")
	c.commands.BeforeCounters(func() {
		if c.keeper.Load() == nil && c.config.SessionDir != "" {
			describe := func(k engine.Snapshot) []Field { return status.Definition(k, c.features) }
			c.keeper.Store(past.Start(past.Config{Dir: pastDir(c.config.SessionDir), Engine: c.engine.Engine, Status: describe, Log: c.config.Log}))
			err = nil
		}
	})
	return err
}

func (p *Past) keeper() *past.Keeper {
	if p.live == nil {
		return nil
	}
	return p.live.keeper.Load()
}

// Flush writes every sample taken before the call. A Close does too.
func (p *Past) Flush() error {
	if k := p.keeper(); k != nil {
		p.live.engine.Samples(engine.ReadTimeout)
		return k.Flush()
	}
	return nil
}

// Counters lists the counters that have a past, or soon will. NAME~1 is the event that NAME had before its latest.
func (p *Past) Counters() ([]string, error) {
	_ = p.Flush() // what is on disk can still be listed
	return p.files.Names()
}

// Profile returns a counter's samples within a window, which is widened to whole steps. It reads them in as fine steps as the
// setting memory allows. A counter that has no past has no samples.
func (p *Past) Profile(name string, w Window, need Need) (Profile, error) {
	return p.ProfileWithin(name, w, need, nil)
}

// ProfileWithin is Profile within a lease.
//
// Deprecated: plumbing between proffs's own packages.
func (p *Past) ProfileWithin(name string, w Window, need Need, lease *Lease) (Profile, error) {
	settings, _ := option.Settings{}.With(nil) // the defaults
	var notes []string
	if k := p.keeper(); k != nil {
		settings = p.live.engine.Settings()
		if !p.live.awaitNames(need, p.live.engine.Names) {
			notes = append(notes, status.IncompleteNames)
		}
		if problem := notKept(k, k.Flush(), settings); problem != "" {
			notes = append(notes, problem)
		}
	}
	counter, err := p.files.Counter(past.Query{
		Name: name, Now: time.Now(), Budget: int(settings.Memory / 8), Lease: lease, Inline: settings.Inline == option.On,
		Window: read.Window{
			Period:       store.Period{From: unixNano(w.From, file.Everything.From), To: unixNano(w.To, file.Everything.To)},
			ActivityOnly: w.ActivityOnly, ByTime: !w.Timeless,
		},
	})
	if err != nil {
		return Profile{}, err
	}
	counter.Notes = append(notes, counter.Notes...)
	profile := profileOf(counter)
	profile.Past = true
	return profile, nil
}

// Process describes the live holder of a PID, by which a process of the past is known to be still running.
func (p *Past) Process(pid int32) (view.ProcessInfo, bool) {
	return describeProcess(pid, time.Now().UnixNano()-int64(perf.Now()))
}

// unixNano saturates, as users may ask for any time.
func unixNano(t time.Time, open store.Time) store.Time {
	if t.IsZero() {
		return open
	}
	return store.Time(t.Sub(time.Unix(0, 0)))
}

// notKept says which samples are not reaching the past, or returns "".
func notKept(k *past.Keeper, flushError error, settings option.Settings) string {
	switch state := k.State(); {
	case state.Second:
		return "another daemon keeps this past, so this mount's own samples are not in it; give this one its own --session-dir"
	case cmp.Or(flushError, state.Problem) != nil:
		return fmt.Sprintf("the latest samples may be missing, as the past cannot be written: %v", cmp.Or(flushError, state.Problem))
	case settings.Retain.Duration() == 0:
		return "no past is kept, as retain is 0; write set retain=7d to ctl"
	}
	return ""
}

// Status says what the past holds and, under a daemon, what it fails to keep.
func (p *Past) Status() ([]Field, error) {
	k := p.keeper()
	if k == nil {
		return p.files.Status()
	}
	flushError, settings := p.Flush(), p.live.engine.Settings()
	lines, readError := p.files.Status()
	s, state := k.State(), "keeping"
	switch {
	case s.Second:
		state = "reading"
	case cmp.Or(flushError, s.Problem) != nil:
		state = "failing"
	case settings.Retain.Duration() == 0:
		state = "off"
	}
	lines = append(lines, Field{Key: "state", Value: state}, status.Number("unwritten", s.Unwritten), status.Number("unkept", s.Unkept))
	if problem := notKept(k, flushError, settings); problem != "" {
		lines = append(lines, Field{Key: "problem", Value: problem})
	}
	if readError != nil {
		lines = append(lines, Field{Key: "problem", Value: readError.Error()})
	}
	return lines, nil
}

// Delete erases the past, with the samples taken so far. It needs the collector that keeps it.
func (p *Past) Delete() error {
	k := p.keeper()
	if k == nil {
		return refusal.New(refusal.Unsupported, "only the mount that keeps the past can delete it")
	}
	p.live.engine.Samples(engine.ReadTimeout)
	if err := k.Erase(); err != nil {
		return refusal.New(refusal.CauseOf(err), "cannot delete the past: %w", err)
	}
	return nil
}
