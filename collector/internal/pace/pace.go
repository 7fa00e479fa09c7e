// Package pace decides how long the engine sleeps between drains.
//
// A wake-up costs as much as naming many samples, so the engine sleeps for as long as it can without losing names: a
// process may exit before its files have been opened, and a runtime may free code before it has been read.
package pace

import (
	"cmp"
	"time"
)

// The sleeps, shortest first.
const (
	// Hurried is for a runtime that has lately freed code faster than JIT keeps up with.
	Hurried = 3 * time.Millisecond
	// JIT is for generated code that must be named before it is freed.
	JIT = 10 * time.Millisecond
	// NewCode is for a while after a process starts or maps a file, so that its files are opened while it lives.
	NewCode = 15 * time.Millisecond
	// Busy is for samples of known code. With this and the longer ones, a tracker's first record wakes the engine.
	Busy = 100 * time.Millisecond
	// Notified is the same where the first sample of each process wakes the engine.
	Notified = 500 * time.Millisecond
	// Idle is for when there are next to no samples.
	Idle = 500 * time.Millisecond
	// Dormant is for when, besides, nothing can change without a record. That sleep ends on a multiple of it.
	Dormant = 3 * time.Second
)

// epoch is where the multiples are counted from.
var epoch = time.Now()

// UntilMultiple returns the time until the next multiple of a period. Periodic work that sleeps for this long, with Dormant
// or a multiple of that as its period, shares one wake-up with an idle engine.
func UntilMultiple(period time.Duration, now time.Time) time.Duration {
	return period - now.Sub(epoch)%period
}

const (
	// holdFor is how long Hurried, JIT and NewCode last after their cause.
	holdFor = 100 * time.Millisecond
	// stableBatch is how many samples of one CPU may wait together for a runtime whose code seldom changes. They lose
	// their names if it does free that code, or exits, meanwhile.
	stableBatch = 10
	// walkedBatch is the same for samples that have brought their runtime's frames with them.
	walkedBatch = 50
	// notifiedBatch is how many samples of known code one CPU may gather. A reader has to wait while those are unwound.
	notifiedBatch = 100
	// idleSamples is the most that one drain finds on an idle machine.
	idleSamples = 3
	// batchBytes is the most that a batch of deferred samples should take. Their queue holds two at the least.
	batchBytes = 1 << 20
)

// Activity is what the drains have found since the engine last chose a sleep.
type Activity struct {
	Samples int
	Tracked bool // there was a record of a process, other than a Minor one
	Minor   bool // there was one that is no reason to name samples sooner, as when a JVM's code cache grows
	NewCode bool // a process started, or mapped a file
	// DeferredBytes is the size of the stacks that have been copied to be named later.
	DeferredBytes int

	readIn  time.Duration // how soon more samples like these must be read; 0 if there were none
	losing  bool          // a deferred sample was of that urgency
	drainIn time.Duration // how soon more samples like the deferred ones must be read; 0 if there were none
}

// Sampled notes a sample. interval is the time between its CPU's samples, if that is known. notifies says that its counter
// wakes the engine for the first of each process.
func (a *Activity) Sampled(interval time.Duration, notifies bool) {
	sleep := Busy
	if notifies {
		sleep = min(max(notifiedBatch*interval, Busy), Notified)
	}
	a.Samples++
	a.readIn = min(cmp.Or(a.readIn, sleep), sleep)
}

// Urgency is how soon a sample that waits for its runtime may lose its names.
type Urgency int

// The urgencies, greatest first.
const (
	Losing   Urgency = iota // the runtime frees code so often that samples are losing their names
	Changing                // the runtime may free code at any moment
	Stable                  // its code seldom changes
	Walked                  // besides, BPF has copied its frames, or it has long been stable
)

// Deferred notes a sample that could not be named at once. interval is the time between its CPU's samples.
func (a *Activity) Deferred(interval time.Duration, urgency Urgency) {
	var sleep time.Duration
	switch urgency {
	case Losing:
		sleep, a.losing = JIT, true
	case Changing:
		sleep = JIT
	case Stable:
		sleep = min(max(stableBatch*interval, JIT), Busy)
	case Walked:
		sleep = min(max(walkedBatch*interval, JIT), Notified)
	}
	if a.drainIn == 0 || sleep < a.drainIn {
		a.drainIn = sleep
	}
}

// IsIdle reports whether there were next to no samples.
func (a *Activity) IsIdle() bool { return a.Samples <= idleSamples }

// Pacer turns activity into the time until the next drain. The zero value is ready.
type Pacer struct {
	jitSleep                             time.Duration
	hurriedUntil, jitUntil, newCodeUntil time.Time

	batchStart time.Time
	batchEnd   time.Time // when the deferred samples are next to be named; zero if there have been none
	minorAt    time.Time

	samples int // since askedAt
	askedAt time.Time
}

// HasBeenIdle reports whether there have been next to no samples since the last call. One drain does not tell that, as it
// may come straight after another.
func (p *Pacer) HasBeenIdle(now time.Time) bool {
	idle := time.Duration(p.samples)*Idle/idleSamples <= now.Sub(p.askedAt)
	p.samples, p.askedAt = 0, now
	return idle
}

// Postpone is for a drain that has come before the end of a runtime's batch. If it has found no reason to hurry, its
// samples can wait as if it had not come: Postpone then returns the time until the next drain, and seen goes on growing.
// Waking a runtime's worker for a few samples costs nearly as much as for a whole batch.
func (p *Pacer) Postpone(seen *Activity, now time.Time) (sleep time.Duration, postponed bool) {
	left := p.batchEnd.Sub(now)
	if left < NewCode || seen.Tracked || seen.DeferredBytes > batchBytes || seen.drainIn != 0 && seen.drainIn < p.jitSleep {
		return 0, false
	}
	sleep, seen.Minor = p.spaceOut(left, seen.Minor, now), false
	return sleep, true
}

// spaceOut shortens a sleep while minor records come in a stream. Any record ends a longer one.
func (p *Pacer) spaceOut(sleep time.Duration, minor bool, now time.Time) time.Duration {
	if minor {
		if now.Sub(p.minorAt) < 2*NewCode {
			sleep = min(sleep, NewCode)
		}
		p.minorAt = now
	}
	return sleep
}

// Sleep returns that time. dormant says that nothing can change without a record.
func (p *Pacer) Sleep(seen Activity, dormant bool, now time.Time) time.Duration {
	p.samples += seen.Samples
	if seen.DeferredBytes > batchBytes/8 { // enough to tell a rate by
		took := min(now.Sub(p.batchStart), Dormant)
		seen.drainIn = min(seen.drainIn, max(took*batchBytes/time.Duration(seen.DeferredBytes), JIT))
	}
	if seen.drainIn != 0 && (seen.drainIn <= p.jitSleep || !now.Before(p.jitUntil)) {
		p.jitSleep, p.jitUntil = seen.drainIn, now.Add(holdFor)
	}
	if seen.losing {
		p.hurriedUntil = now.Add(holdFor)
	}
	if seen.NewCode {
		p.newCodeUntil = now.Add(holdFor)
	}
	sleep := Idle
	switch {
	case seen.Tracked, now.Before(p.newCodeUntil):
		sleep = NewCode
	case !seen.IsIdle():
		sleep = cmp.Or(seen.readIn, Notified)
	case dormant:
		sleep = UntilMultiple(Dormant, now)
	}
	if now.Before(p.jitUntil) {
		sleep = min(sleep, p.jitSleep)
	}
	if now.Before(p.hurriedUntil) {
		sleep = Hurried
	}
	if p.batchStart, p.batchEnd = now, (time.Time{}); seen.drainIn != 0 {
		p.batchEnd = now.Add(sleep)
	}
	return p.spaceOut(sleep, seen.Minor, now)
}
