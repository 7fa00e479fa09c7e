package ingest

import (
	"errors"
	"math/rand/v2"

	"github.com/proffs/proffs/collector/internal/store"
)

// gauge is the live samples of a recording. The methods here are those of a recording that differ if it has one.
type gauge struct {
	*store.Gauge
	keepsExited bool // it keeps what each process held when it ended
	readUntil   Time
}

// MakeGauge turns an empty recording into that of a gauge.
func (r *Recording) MakeGauge(keepsExited bool) {
	r.gauge = &gauge{Gauge: store.NewGauge(rand.NewPCG(rand.Uint64(), 0)), keepsExited: keepsExited}
}

// IsGauge reports whether Samples holds readings: see store.Gauge.AddReadings.
func (r *Recording) IsGauge() bool { return r.gauge != nil }

// TakeReading has what a gauge holds now stand for the time since its last reading. Otherwise it does nothing.
func (r *Recording) TakeReading(until Time, wallOffset int64) {
	if g := r.gauge; g != nil && until > g.readUntil {
		g.AddReadings(r.Samples, r.Runs(store.Period{From: g.readUntil, To: until}), wallOffset)
		g.readUntil = until
	}
}

// Threshold is that of a gauge, or 0.
func (r *Recording) Threshold() uint64 {
	if r.gauge == nil {
		return 0
	}
	return r.gauge.Threshold()
}

// add takes nil for a sample that is not kept.
func (r *Recording) add(birth store.Birth, sample *store.Sample) {
	if r.gauge != nil {
		r.gauge.Add(birth, sample)
	} else if sample != nil {
		r.Samples.Add(sample)
	}
}

func (r *Recording) succeed(p *store.Process) {
	if r.Samples.Succeed(p); r.gauge != nil {
		r.gauge.Succeed(p)
	}
}

func (r *Recording) update(p *store.Process) {
	if r.Samples.Update(p); r.gauge == nil {
		return
	}
	if r.gauge.Update(p); !r.holdsFor(p) {
		r.gauge.FreeProcess(p.Key)
		delete(r.ownHeaps, p.Key)
	}
}

// holdsFor reports whether a gauge shows what a process has allocated. One that outlived the counter's run still holds it.
func (r *Recording) holdsFor(p *store.Process) bool {
	n := len(r.runs)
	return p.End == 0 || r.gauge.keepsExited || n == 0 || r.runs[n-1].To != 0 && r.runs[n-1].To <= p.End
}

// Snapshot returns the samples that a view shows.
func (r *Recording) Snapshot(m store.Moment) *store.Snapshot {
	if r.gauge != nil {
		return r.gauge.Snapshot(m)
	}
	return r.Samples.Snapshot(m)
}

// Bytes returns the memory held.
func (r *Recording) Bytes() int {
	if r.gauge != nil {
		return r.gauge.Bytes() + r.Samples.Bytes()
	}
	return r.Samples.Bytes()
}

// SamplesBudget returns the part of a recording's budget that is for Samples.
func (r *Recording) SamplesBudget(budget int) int {
	if r.gauge != nil {
		return budget / 3
	}
	return budget
}

// Trim is that of the store, and of the gauge.
func (r *Recording) Trim(before Time, budget int) error {
	err := r.Samples.Trim(before, r.SamplesBudget(budget))
	if r.gauge != nil {
		err = errors.Join(err, r.gauge.Trim(budget-r.SamplesBudget(budget)))
	}
	return err
}
