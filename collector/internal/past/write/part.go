package write

import (
	"time"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/merge"
	"github.com/proffs/proffs/collector/internal/past/file"
	"github.com/proffs/proffs/collector/internal/store"
)

// part is the samples of one number of a series, by the second.
type part struct {
	series   file.Series
	number   uint64 // 0 until it is first written
	head     file.Head
	deadline store.Time
	merger   *merge.Merger // nil once it is renamable

	samples, written uint64
	fileBytes        int

	// Its first rows may be frozen. The others are a stretch of a live history, from which late names are taken.
	frozen     int
	live       engine.Rows
	largestKey store.Key
	stale      bool // names have come since
	ending     bool // that history is about to go

	journal     *file.JournalWriter // nil if the journal must be begun
	journalPath string
	pending     file.Progress // that the journal lacks
	unsynced    bool
}

func newPart(series file.Series, head file.Head, deadline store.Time) *part {
	return &part{series: series, head: head, deadline: deadline, merger: newMerger()}
}

func newMerger() *merge.Merger {
	m := merge.New()
	m.AppendOnly = true
	return m
}

func (p *part) size() int { return merge.Size(&p.merger.Tables) }

func (p *part) name(level file.Level) file.Name {
	return p.head.Name(p.series, p.number, p.number, level)
}

// follow freezes the rows so far, as the next are from another place.
func (p *part) follow(next engine.Rows) {
	next.To = next.From
	p.frozen, p.live, p.stale, p.largestKey = p.merger.Tables.History.Len(), next, false, 0
}

// add takes a round, or as much of it as fills the part. It returns the rest, or nil.
func (p *part) add(r *engine.Round, fills func(*store.Tables) bool) (rest *engine.Round) {
	taken := *r
	if rows := p.copyRows(&r.Tables, r.History.Len(), fills); rows < r.History.Len() {
		taken, rest = split(*r, rows)
	}
	r = &taken
	progress := file.Progress{Runs: r.Runs, Count: r.Count, Lost: r.Lost}
	for _, run := range r.Runs {
		progress.Cover(run)
	}
	for row := range r.History.From(0) {
		progress.Cover(store.Period{From: row.Time, To: row.Time + 1})
		p.samples += row.Count()
	}
	if progress.Period == (store.Period{}) {
		progress.Period = store.Period{From: r.End - 1, To: r.End}
	}
	p.head.Add(progress)
	p.pending.Add(progress)
	p.live.To, p.largestKey, p.ending = r.Rows.To, max(p.largestKey, r.LargestKey), r.Last
	return rest
}

// split cuts a round after so many rows, and its runs at the time of the next.
func split(first engine.Round, rows int) (_ engine.Round, rest *engine.Round) {
	rest = new(first)
	first.History, rest.History = first.History.Between(0, rows), first.History.Between(rows, first.History.Len())
	at := rest.History.Chunks[0].Rows[0].Time
	first.Runs = store.Period{From: file.Everything.From, To: at}.Clip(first.Runs)
	rest.Runs = store.Period{From: at, To: file.Everything.To}.Clip(rest.Runs)
	if first.Rows != (engine.Rows{}) {
		first.Rows.To = first.Rows.From + rows
		rest.Rows.From = first.Rows.To
	}
	rest.Count, rest.Lost, rest.Renames = 0, 0, ingest.Renames{}
	return first, rest
}

// copyRows copies so many of the first rows, but none after the one that fills the part, if fills is set. It returns their number.
func (p *part) copyRows(from *store.Tables, rows int, fills func(*store.Tables) bool) (copied int) {
	source, second := p.merger.From(from), p.head.Stepper(time.Second)
	for row := range from.History.From(0) {
		if copied == rows || copied > 0 && fills != nil && fills(&p.merger.Tables) {
			break
		}
		p.merger.Add(source.Row(row, second(row.Time)))
		copied++
	}
	p.merger.Seal()
	return copied
}

// retake takes the live rows again, under their present names. It reports whether they were still there.
func (p *part) retake(take func(engine.Rows) *store.Tables) bool {
	p.stale = false
	live := take(p.live)
	if live == nil {
		if next := p.live; p.merger != nil {
			next.From = next.To
			p.follow(next)
		}
		return false
	}
	old := p.merger
	p.merger, p.journal = newMerger(), nil
	if p.frozen > 0 {
		p.copyRows(&old.Tables, p.frozen, nil)
		p.frozen = p.merger.Tables.History.Len()
	}
	p.copyRows(live, live.History.Len(), nil)
	return true
}
