package past

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/memory"
	"github.com/proffs/proffs/collector/internal/merge"
	"github.com/proffs/proffs/collector/internal/past/file"
	"github.com/proffs/proffs/collector/internal/past/read"
	"github.com/proffs/proffs/collector/internal/session"
	"github.com/proffs/proffs/collector/internal/status"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/refusal"
)

// readPatience is how long a reader waits for one call on the disk. Meanwhile it holds a turn that live reads need too.
const readPatience = 5 * time.Second

// Reader gives the past as counters and status lines. It is safe for concurrent use, and its errors are refusals.
type Reader struct {
	dir  string
	disk *file.Watchdog
	past *read.Past
}

// NewReader does no I/O. The directory need not exist.
func NewReader(dir string) *Reader {
	disk := &file.Watchdog{Disk: file.OSDisk(dir), Patience: readPatience}
	return &Reader{dir, disk, read.New(disk)}
}

func (r *Reader) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrPermission):
		return refusal.New(refusal.Denied, "cannot read the past: %w; use sudo, or check its owner and mode", err)
	}
	return refusal.New(refusal.CauseOf(err), "cannot read the past in %s: %w", r.dir, err)
}

// Names lists the counters.
func (r *Reader) Names() ([]string, error) {
	counters, err := r.past.Counters()
	names := make([]string, len(counters))
	for i, c := range counters {
		names[i] = c.Name
	}
	return names, r.explain(err)
}

// Query is a read of one counter.
type Query struct {
	Name string
	read.Window
	Now    time.Time
	Budget int // for its tables, in bytes
	Lease  *memory.Lease
	Inline bool
}

// Counter returns a counter within a window. One that the past lacks has no samples. A gauge has its readings if the window is by
// time, and otherwise their mean.
func (r *Reader) Counter(q Query) (session.Counter, error) {
	counters, err := r.past.Counters()
	loaded := &read.Loaded{Snapshot: store.Snapshot{Moment: store.Moment{Runs: []store.Period{}}}}
	if i := slices.IndexFunc(counters, func(c read.Counter) bool { return c.Name == q.Name }); i >= 0 {
		loaded, err = r.past.Load(counters[i].Series, q.Window, q.Budget, q.Lease)
	}
	if err != nil {
		return session.Counter{}, r.explain(err)
	}
	k := session.Counter{Name: q.Name, Count: loaded.Count, Samples: &loaded.Snapshot}
	loaded.Inline = q.Inline
	loaded.Since, loaded.End = bounds(q, loaded.Taken)
	if head := loaded.Head; head != nil {
		k.Event, k.Unit, k.Status = head.Event, head.Unit, head.Status
	}
	if event.IsGauge(k.Event) && !q.ByTime {
		loaded.Tables = merge.Mean(&loaded.Snapshot)
	}
	k.Status = append(slices.Clip(k.Status), session.Field{Key: "since", Value: unixSecond(loaded.Since)}, status.Number("lost", loaded.Lost))
	k.Notes = r.notes(q, loaded)
	if slices.ContainsFunc(counters, func(c read.Counter) bool { return c.Name == q.Name+"~1" }) {
		k.Notes = append(k.Notes, fmt.Sprintf("this counter has also counted another event, whose samples are in past/counters/%s~1", q.Name))
	}
	return k, nil
}

// bounds returns the window, widened to what was taken. An open end is that of the samples, or now.
func bounds(q Query, taken store.Period) (from, to store.Time) {
	now := store.Time(q.Now.UnixNano())
	if to = min(q.To, now); q.From == file.Everything.From {
		from = to
	} else {
		from = q.From
	}
	if taken != (store.Period{}) {
		from, to = min(from, taken.From), max(to, taken.To)
	}
	return min(from, to), to
}

func unixSecond(t store.Time) string { return strconv.FormatInt(time.Unix(0, int64(t)).Unix(), 10) }

// span writes a period in whole seconds, as time/ takes it.
func span(p store.Period) string {
	const layout = "2006-01-02T15:04:05"
	return time.Unix(0, int64(p.From)).Format(layout) + ".." + time.Unix(0, int64(p.To)).Add(time.Second-1).Format(layout)
}

func (r *Reader) notes(q Query, l *read.Loaded) (notes []string) {
	const second, maxGaps = store.Time(time.Second), 3
	if l.Head == nil && len(l.Gaps) == 0 {
		notes = append(notes, fmt.Sprintf("the past in %s has nothing of this counter; a mount keeps it, unless retain is 0", r.dir))
	}
	if l.Taken != (store.Period{}) && (l.Taken.From+second <= q.From || l.Taken.To-second >= q.To) {
		notes = append(notes, "the past has this time only by the minute or the hour, so this view is of "+span(store.Period{From: l.Since, To: l.End}))
	}
	const folded = "rare stacks have [other] in place of some callers, so totals are too low, and thread ids and CPUs are gone"
	if l.Folded && l.Reduced {
		notes = append(notes, "this much time was read in coarse steps, where "+folded+"; a shorter time or a larger memory setting has more")
	} else if l.Folded {
		notes = append(notes, "the past has this time only in coarse steps, where "+folded+"; a larger retain-bytes keeps seconds for longer")
	}
	if l.Lost > 0 {
		notes = append(notes, fmt.Sprintf("the kernel dropped %d samples in or near this time", l.Lost))
	}
	for _, gap := range l.Gaps[:min(len(l.Gaps), maxGaps)] {
		notes = append(notes, fmt.Sprintf("%s is a gap, as %s/%s cannot be read: %v", span(gap.Period), r.dir, gap.Path, gap.Why))
	}
	if more := len(l.Gaps) - maxGaps; more > 0 {
		notes = append(notes, fmt.Sprintf("%d more files cannot be read", more))
	}
	return notes
}

// Status returns the lines that the files give.
func (r *Reader) Status() ([]session.Field, error) {
	const maxLines = 10
	s, err := r.past.Status()
	if err != nil {
		return nil, r.explain(err)
	}
	second := func(key string, t int64) session.Field {
		if t == 0 {
			return session.Field{Key: key}
		}
		return session.Field{Key: key, Value: strconv.FormatInt(t, 10)}
	}
	lines := []session.Field{
		second("from", s.From), second("seconds_from", s.SecondsFrom), second("minutes_from", s.MinutesFrom),
		status.Number("bytes", uint64(s.Bytes)), status.Number("gaps", uint64(len(s.Gaps))),
	}
	for _, gap := range s.Gaps[max(len(s.Gaps)-maxLines, 0):] {
		lines = append(lines, session.Field{Key: "gap", Value: span(gap)})
	}
	for _, f := range s.Unreadable[max(len(s.Unreadable)-maxLines, 0):] {
		lines = append(lines, session.Field{Key: "unreadable", Value: fmt.Sprintf("%s: %v", f.Path, f.Why)})
	}
	return lines, nil
}

// LastCrash returns about when the latest daemon died that saved no session, or the zero time if none is known to have.
func (r *Reader) LastCrash() time.Time {
	crash, _ := file.LastCrash(r.disk) // it only gives a note
	locked, err := file.Watch(r.disk, func() (bool, error) { return isLocked(r.dir) })
	if locked || err != nil { // a daemon has closed the journals that it found
		return crash
	}
	s, _ := r.past.Status()
	for _, journal := range s.Journals {
		crash = time.Unix(max(crash.Unix(), time.Unix(0, int64(journal.Unix(journal.Period).To)).Unix()), 0)
	}
	return crash
}
