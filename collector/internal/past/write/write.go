// Package write puts rounds of samples into the past's files, and keeps those within their limits.
//
// Nothing here is lost to a failing disk until memory is short: a part stays in memory until its file has been written.
package write

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/merge"
	"github.com/proffs/proffs/collector/internal/past/file"
	"github.com/proffs/proffs/collector/internal/session"
	"github.com/proffs/proffs/collector/internal/store"
)

// Config is how a Writer is set up.
type Config struct {
	Disk         file.Disk
	Boot, Daemon string
	// Retake is engine.Rows.Retake, with the engine's lock.
	Retake func(engine.Rows) *store.Tables
	// Status describes the counter of a round that has a State.
	Status func(*engine.Round) []session.Field
}

// Limits is the settings that bear on the past.
type Limits struct {
	Retain      time.Duration
	RetainBytes int64
	Memory      int64
}

// partBytes is the memory at which a part is closed. A read of a few minutes decodes a whole part at each end.
func (l Limits) partBytes() int { return int(min(l.Memory/64, l.RetainBytes/4, 4<<20)) }

// unwrittenBytes is the memory in which closed parts wait for the disk.
func (l Limits) unwrittenBytes() int { return int(min(l.Memory/16, l.RetainBytes/2, 8<<20)) }

// UpkeepBytes estimates what Upkeep takes, which is to fold a part.
func (l Limits) UpkeepBytes() int { return min(merge.FoldFactor*l.partBytes(), int(l.Memory/12)) }

// fills reports whether a part with these tables is to be closed. Deep stacks take the most to fold.
func (l Limits) fills(t *store.Tables) bool {
	return merge.Size(t) >= l.partBytes() || merge.FoldBytes(t) >= l.UpkeepBytes()
}

// partSpan is the most time that a part has, so that its rows are still in the live history when their names come.
const partSpan = 30 * time.Minute

// Writer is for one goroutine, of the one daemon that has the past's lock.
type Writer struct {
	Config
	Limits Limits
	Unkept uint64 // samples that have been given up

	open      map[file.Series]*part
	unwritten []*part
	renamable []*part // closed and written, with their rows still in a live history
	numbers   map[file.Series]uint64
	status    map[file.Series][]session.Field
	rewrites  rewriteBudget
	upkeepDue bool
}

// New returns a writer. It does no I/O.
func New(config Config) *Writer {
	return &Writer{
		Config: config, open: map[file.Series]*part{}, numbers: map[file.Series]uint64{}, status: map[file.Series][]session.Field{},
		rewrites: rewriteBudget{bytes: maxRewriteBytes}, upkeepDue: true,
	}
}

// Add takes the rounds of all counters into memory. One that has none has been deleted, so its part is closed.
func (w *Writer) Add(rounds []engine.Round) {
	live := map[file.Series]bool{}
	for i := range rounds {
		series := file.SeriesOf(rounds[i].Counter, rounds[i].Event.Name)
		live[series] = true
		for r := &rounds[i]; r != nil; {
			r = w.add(series, r)
		}
	}
	for _, p := range w.openParts() {
		if !live[p.series] {
			w.close(p)
		}
	}
	maps.DeleteFunc(w.status, func(series file.Series, _ []session.Field) bool { return !live[series] })
}

// add returns what is left of a round that is too large for one part, or nil.
func (w *Writer) add(series file.Series, r *engine.Round) (rest *engine.Round) {
	for _, p := range w.parts() {
		if p.live.SameRecording(r.Rows) {
			p.stale = p.stale || r.Renames.Reach(p.largestKey, p.head.Period.To)
			p.ending = r.Last
		}
	}
	if r.State != nil {
		w.status[series] = w.Status(r)
	}
	p := w.open[series]
	// The time of day has jumped, or the part's half hour is over.
	if p != nil && (p.head.WallOffset != r.WallOffset || r.Since >= p.deadline) {
		w.close(p)
		p = nil
	}
	if r.History.Len() == 0 && len(r.Runs) == 0 && r.Count+r.Lost == 0 {
		return nil
	}
	if p == nil {
		head := file.Head{Event: r.Event.Name, Unit: r.Event.Unit, Status: w.status[series], Boot: w.Boot, Daemon: w.Daemon, WallOffset: r.WallOffset}
		p = newPart(series, head, head.Stepper(partSpan)(r.Since)+store.Time(partSpan))
		w.open[series] = p
	}
	if !p.live.SameRecording(r.Rows) {
		if p.stale {
			p.retake(w.Retake)
		}
		p.follow(r.Rows)
	}
	if rest = p.add(r, w.Limits.fills); r.End >= p.deadline || w.Limits.fills(&p.merger.Tables) {
		w.close(p)
	}
	return rest
}

// parts returns all that the writer knows.
func (w *Writer) parts() []*part { return slices.Concat(w.renamable, w.unwritten, w.openParts()) }

func (w *Writer) openParts() []*part {
	return slices.SortedFunc(maps.Values(w.open), func(a, b *part) int { return cmp.Compare(a.series, b.series) })
}

func (w *Writer) close(p *part) {
	delete(w.open, p.series)
	// Even with no new names, that has the processes as they are now. A part that has filled is young, and dear to take again.
	if p.stale || !w.Limits.fills(&p.merger.Tables) {
		p.retake(w.Retake)
	}
	w.unwritten = append(w.unwritten, p)
}

// Urgency says how much of what is in memory a Flush writes.
type Urgency int

// The urgencies.
const (
	Routine   Urgency = iota // all samples, for good; late names and idle time as they are worth it
	ForReader                // everything, though not yet for good
	Closing                  // everything, for good
)

// Flush writes to the disk. What fails is tried again by the next.
func (w *Writer) Flush(urgency Urgency, now store.Time) error {
	w.rewrites.earn(now)
	err := w.writeClosed()
	for _, p := range w.openParts() {
		err = errors.Join(err, w.writeJournal(p, urgency))
	}
	err = errors.Join(err, w.rewriteRenamed(urgency))
	w.dropOverflow()
	for _, p := range w.parts() {
		if p.ending { // or it would hold that whole store
			p.live, p.ending = engine.Rows{}, false
		}
	}
	return err
}

// CloseAll has the next Flush write each open part as a closed one.
func (w *Writer) CloseAll() {
	for _, p := range w.openParts() {
		w.close(p)
	}
}

// SetLimits replaces them, and makes Upkeep due.
func (w *Writer) SetLimits(limits Limits) { w.Limits, w.upkeepDue = limits, true }

// Forget drops what is in memory, for when the files are not this writer's any more.
func (w *Writer) Forget() {
	w.renamable, w.unwritten, w.upkeepDue = nil, nil, true
	clear(w.open)
	clear(w.numbers)
}

// Unwritten returns the number of samples that are only in memory.
func (w *Writer) Unwritten() (samples uint64) {
	for _, p := range w.parts() {
		samples += p.samples - p.written
	}
	return samples
}

// Bytes estimates the memory of the parts.
func (w *Writer) Bytes() (total int) {
	for _, p := range slices.Concat(w.unwritten, w.openParts()) {
		total += merge.MergerFactor * p.size()
	}
	return total
}

func (w *Writer) dropOverflow() {
	for bytes, i := 0, len(w.unwritten)-1; i >= 0; i-- {
		if p := w.unwritten[i]; bytes >= w.Limits.unwrittenBytes() {
			w.Unkept += p.samples - p.written
			w.unwritten, w.upkeepDue = slices.Delete(w.unwritten, i, i+1), true // its journal is closed as a crashed one is
		} else {
			bytes += p.size()
		}
	}
}

// place readies a part for a new file. It gives it its number, and its directory, which somebody may have removed.
func (w *Writer) place(p *part) error {
	if err := w.Disk.Mkdir(string(p.series)); err != nil {
		return err
	}
	if err := w.Disk.Sync("."); err != nil || p.number != 0 {
		return err
	}
	if w.numbers[p.series] == 0 {
		groups, err := file.List(w.Disk, p.series, false)
		if err != nil {
			return err
		}
		if len(groups) > 0 {
			w.numbers[p.series] = groups[len(groups)-1].Coarsest().Last
		}
	}
	w.numbers[p.series]++
	p.number = w.numbers[p.series]
	return nil
}

func (w *Writer) writeClosed() error {
	for len(w.unwritten) > 0 {
		p := w.unwritten[0]
		if p.stale {
			p.retake(w.Retake)
		}
		if err := w.writeSeconds(p); err != nil {
			return err
		}
		if w.unwritten = slices.Delete(w.unwritten, 0, 1); p.frozen == 0 && !p.ending && p.live != (engine.Rows{}) {
			p.merger, p.journal = nil, nil
			w.renamable = append(w.renamable, p)
		}
	}
	return nil
}

func (w *Writer) writeSeconds(p *part) error {
	if err := w.place(p); err != nil {
		return err
	}
	data, err := file.Encode(p.head, &p.merger.Tables, nil)
	if err != nil {
		return err
	}
	w.upkeepDue = true
	if err := file.Write(w.Disk, p.name(file.Seconds).Path(), data); err != nil {
		return err
	}
	if p.written, p.fileBytes = p.samples, len(data); p.journalPath != "" {
		_ = file.Remove(w.Disk, p.journalPath) // readers ignore it now, and Upkeep tries again
	}
	return nil
}

// idleFor is how long a journal may lack time in which there were no samples. After a crash that shows as a gap.
const idleFor = store.Time(time.Minute)

func (w *Writer) writeJournal(p *part, urgency Urgency) error {
	if p.stale && (urgency != Routine || p.ending || w.rewrites.spend(p.fileBytes)) {
		p.retake(w.Retake)
	}
	if p.journal == nil {
		if err := w.place(p); err != nil {
			return err
		}
		p.journalPath = cmp.Or(p.journalPath, p.name(file.Journal).Path())
	}
	var (
		data []byte
		err  error
	)
	switch pending := p.pending.Period; {
	case p.journal == nil:
		if p.journal, data, err = file.NewJournal(p.head, &p.merger.Tables); err == nil {
			err = file.Write(w.Disk, p.journalPath, data)
		}
		p.fileBytes, p.pending, p.unsynced = len(data), file.Progress{}, false
	case p.written < p.samples, pending.From < pending.To && (urgency != Routine || p.ending || pending.To-pending.From >= idleFor):
		if data, err = p.journal.Round(p.pending, &p.merger.Tables); err == nil {
			err = w.Disk.Append(p.journalPath, data)
		}
		p.fileBytes, p.pending, p.unsynced = p.fileBytes+len(data), file.Progress{}, true
		w.rewrites.credit(len(data))
	}
	if err == nil && p.unsynced && urgency != ForReader {
		err, p.unsynced = w.Disk.Sync(p.journalPath), false
	}
	if err != nil {
		p.journal = nil // its end is in doubt, so it is begun again
		return err
	}
	p.written = p.samples
	return nil
}
