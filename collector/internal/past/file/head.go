package file

import (
	"cmp"
	"slices"
	"time"

	"github.com/proffs/proffs/collector/internal/session"
	"github.com/proffs/proffs/collector/internal/store"
)

// Head is what a file says of its samples.
type Head struct {
	Event  string          `json:"event"`
	Unit   string          `json:"unit"`
	Status []session.Field `json:"status"` // the counter's options when the file began

	// A file's times are those of the monotonic clock of one boot, and its keys of processes those of one daemon.
	Boot       string `json:"boot"`
	Daemon     string `json:"daemon"`
	WallOffset int64  `json:"wall_offset"`

	Progress
	Folded bool `json:"folded,omitempty"` // see merge.Fold

	// The memory that the two kinds of table take.
	SampleBytes   int `json:"sample_bytes,omitempty"`
	ActivityBytes int `json:"activity_bytes,omitempty"`
}

// Progress is what grows with a file's samples.
type Progress struct {
	Period store.Period   `json:"period"` // bounds the samples and the runs
	Runs   []store.Period `json:"runs,omitempty"`
	Count  uint64         `json:"count,omitempty"` // the kernel's own
	Lost   uint64         `json:"lost,omitempty"`
}

// Add adds a later stretch of the same clock.
func (p *Progress) Add(more Progress) {
	p.Cover(more.Period)
	p.Runs = JoinRuns(append(p.Runs, more.Runs...))
	p.Count += more.Count
	p.Lost += more.Lost
}

// Cover widens the period.
func (p *Progress) Cover(more store.Period) {
	switch {
	case more.From >= more.To:
	case p.Period.From >= p.Period.To:
		p.Period = more
	default:
		p.Period = store.Period{From: min(p.Period.From, more.From), To: max(p.Period.To, more.To)}
	}
}

// JoinRuns sorts periods, and makes one of those that meet. Those that overlap stay apart, as both count.
func JoinRuns(runs []store.Period) []store.Period {
	slices.SortFunc(runs, func(a, b store.Period) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) })
	joined := runs[:0]
	for _, run := range runs {
		if n := len(joined); n > 0 && joined[n-1].To == run.From {
			joined[n-1].To = run.To
		} else {
			joined = append(joined, run)
		}
	}
	return joined
}

// Unix returns a period in Unix nanoseconds.
func (h *Head) Unix(p store.Period) store.Period {
	return store.Period{From: p.From + store.Time(h.WallOffset), To: p.To + store.Time(h.WallOffset)}
}

// Floor returns the last multiple of a step that is not after a time.
func Floor(t store.Time, step time.Duration) store.Time {
	s := store.Time(step)
	return t - (t%s+s)%s
}

// Stepper returns a function that moves a time of the file's clock to the start of its step.
func (h *Head) Stepper(step time.Duration) func(store.Time) store.Time {
	offset := store.Time(h.WallOffset)
	return func(t store.Time) store.Time { return Floor(t+offset, step) - offset }
}

// SameClock reports whether the rows of two files can be in one.
func (h *Head) SameClock(other *Head) bool {
	return h.Boot == other.Boot && h.Daemon == other.Daemon && h.WallOffset == other.WallOffset
}

// Name returns the name of a file with this head.
func (h *Head) Name(series Series, first, last uint64, level Level) Name {
	const second = store.Time(time.Second)
	p := h.Unix(h.Period)
	n := Name{series, first, last, int64(Floor(p.From, time.Second) / second), int64(Floor(p.To+second-1, time.Second) / second), level}
	if level == Journal {
		n.To = n.From
	}
	return n
}
