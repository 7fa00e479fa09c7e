package jitdump

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/codemap"
)

const (
	// minDisorder is how far records are always allowed to be out of time order, as threads race to write them.
	minDisorder = code.Time(time.Second)
	sortedRun   = 1 << 14 // changes put in time order together
	maxPending  = 64      // debug records that wait for their load, and moves that wait for theirs
)

// replay applies a dump's records to a code map.
type replay struct {
	regions  *codemap.Map
	path     string
	started  code.Time // no record of this process is older
	lead     code.Time // of its clock over ours, in a time namespace
	untimed  bool      // its clock is not that of samples
	unbiased bool      // its lines are known to have true addresses

	debug     map[uint64][]byte // by the address of the load to come
	unwinding []byte            // for the next load
	orphans   []change          // moves of code whose load has not come

	latest   code.Time // of the records so far
	disorder code.Time // the most by which a record has been older than one before it
	closed   bool
}

// change is a load or a move, with its times.
type change struct {
	record
	earliest, latest code.Time
	detail           *codemap.Detail
	orphaned         bool
}

// run applies records until the deadline, and reports whether it has reached the last whole one. seen is a time at
// which they were all in the file.
func (p *replay) run(r *reader, seen code.Time, deadline time.Time) (finished bool, err error) {
	var changes []change
	for err == nil && time.Now().Before(deadline) {
		var rec record
		if rec, err = r.next(); err != nil {
			break
		}
		if c, ok := p.take(rec, seen); ok {
			changes = append(changes, c)
		}
		if len(changes) == sortedRun {
			changes, err = changes[:0], p.apply(changes)
		}
	}
	if failure := p.apply(changes); failure != nil {
		return false, failure
	}
	if errors.Is(err, io.EOF) {
		return true, nil
	}
	return false, err
}

// take returns the change that a record makes, if it makes one.
func (p *replay) take(rec record, seen code.Time) (change, bool) {
	c := change{record: rec}
	switch rec.kind {
	case kindDebugInfo:
		if len(p.debug) == maxPending || p.debug == nil {
			p.debug = map[uint64][]byte{}
		}
		if len(rec.body) >= debugFields {
			p.debug[order.Uint64(rec.body)] = rec.body
		}
		return c, false
	case kindUnwindingInfo:
		p.unwinding = rec.body
		return c, false
	case kindClose:
		p.closed = true
		return c, false
	case kindLoad:
		c.detail = p.detailOf(rec, p.debug[rec.start], p.unwinding)
		delete(p.debug, rec.start)
		p.unwinding = nil
	case kindMove:
	default:
		return c, false
	}
	p.closed = false
	t := code.Time(rec.timestamp) - p.lead
	if !p.untimed && (t < p.started || t > seen) {
		p.untimed = true
		p.regions.AddProblem(fmt.Errorf("the times in %s are not by CLOCK_MONOTONIC, so code at a reused address is [ambiguous]", p.path))
	}
	if p.untimed {
		// The record may have waited in a buffer for any length of time.
		c.earliest, c.latest = 0, seen
	} else {
		c.earliest, c.latest = t, t
		p.latest, p.disorder = max(p.latest, t), max(p.disorder, p.latest-t)
	}
	return c, rec.start < rec.end
}

func (p *replay) apply(changes []change) error {
	if len(changes) == 0 {
		return nil
	}
	changes, p.orphans = append(changes, p.orphans...), nil
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.latest, b.latest) })
	for _, c := range changes {
		var err error
		if c.kind == kindLoad {
			err = p.add(code.Loaded, c, c.start, codemap.Code{Symbol: c.symbol, Detail: c.detail})
		} else {
			err = p.move(c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *replay) move(c change) error {
	moving, known := p.regions.StartingAt(c.from, c.latest)
	if !known {
		retried := c.orphaned
		if c.orphaned = true; len(p.orphans) < maxPending {
			p.orphans = append(p.orphans, c)
		}
		if retried {
			return nil
		}
		// The moved code is unknown, but what was at the destination has gone.
		return p.add(code.Moved, c, c.start, codemap.Code{})
	}
	if err := p.add(code.Unloaded, c, c.from, codemap.Code{}); err != nil {
		return err
	}
	return p.add(code.Moved, c, c.start, codemap.Code{Symbol: moving.Symbol, Detail: moved(moving.Detail, c.start-c.from)})
}

func (p *replay) add(action code.Action, c change, start uint64, what codemap.Code) error {
	return p.regions.Add(action, &codemap.Region{
		Start: start, End: start + (c.end - c.start), Earliest: c.earliest, Latest: c.latest, Value: what,
	})
}

// finalBefore is the time before which no record to come should change a name.
func (p *replay) finalBefore() code.Time {
	switch {
	case p.closed:
		return codemap.Never
	case p.untimed:
		return 0
	}
	return p.latest - max(minDisorder, 2*p.disorder)
}
