package hotspot

import (
	"time"

	"github.com/proffs/proffs/jit/internal/code"
)

const (
	// warmUp is how long a JVM's samples are looked up promptly in any case. Its exit costs the names of one batch,
	// which would be much of a short-lived JVM's profile.
	warmUp = code.Time(5 * time.Second)
	// settleAfter is the same for the longest batches.
	settleAfter = code.Time(25 * time.Second)
	// missEvery is how often a sample may lose a name by being looked up too late: 0.3% of a busy thread's at 99 Hz.
	missEvery = code.Time(3 * time.Second)
	// missBurst is how far that allowance may be saved up, or overdrawn.
	missBurst = 10 * missEvery

	// samplesPerMiss is the same allowance as a share of the samples. Beyond it, even prompt lookups are too late.
	samplesPerMiss = 300
	// maxOwed is how far that may be overdrawn, and freeMisses how many at once are not yet a reason to hurry.
	maxOwed, freeMisses = 10 * samplesPerMiss, 2
	// hurryFor is how long a hurry lasts after the last miss, so that it ends when the JVM goes idle.
	hurryFor = code.Time(3 * time.Second)
)

// missBudget counts the samples whose code may have been freed before it was looked up, in token buckets. While those by
// time have tokens, the JVM can be read in larger batches, which is far cheaper. While the one by samples has
// none, it must be read in smaller ones.
type missBudget struct {
	opened               code.Time
	all                  allowance
	unsettled            allowance // of the samples that were in none of the longest batches
	settledUntil         code.Time // the end of the last of those batches
	owed                 int       // the samples that it takes to make up for the misses
	lastSample, lastMiss code.Time
}

// allowance is a token bucket by time.
type allowance struct{ spentUntil code.Time }

func (a *allowance) spend(now code.Time) {
	a.spentUntil = min(max(a.spentUntil, now-missBurst)+missEvery, now+missBurst)
}

// mayDefer leaves out what the longest batches have lost. One of them can lose more than the whole allowance, which says
// nothing against those of the middle length.
func (b *missBudget) mayDefer(now code.Time) bool {
	return now > max(b.opened+warmUp, b.unsettled.spentUntil)
}

// isSettled is mayDefer for the longest batches. They take half of the allowance to be left.
func (b *missBudget) isSettled(now code.Time) bool {
	return now > max(b.opened+settleAfter, b.all.spentUntil+missBurst/2)
}

// beginBatch is told when the samples up to a time are about to be looked up.
func (b *missBudget) beginBatch(until code.Time) {
	if b.isSettled(until) {
		b.settledUntil = until
	}
}

func (b *missBudget) mustHurry(now code.Time) bool {
	return b.owed > freeMisses*samplesPerMiss && now < b.lastMiss+hurryFor
}

// sampled notes a frame. A sample counts once, however many it has.
func (b *missBudget) sampled(sample code.Time) {
	if sample != b.lastSample {
		b.lastSample, b.owed = sample, max(b.owed-1, 0)
	}
}

// miss notes a frame that has lost its name. A sample counts once here too.
func (b *missBudget) miss(sample code.Time) {
	if sample == b.lastMiss {
		return
	}
	b.lastMiss = sample
	// A hurry would not have saved a sample from before the opening, nor need it save one that was made to wait.
	if sample > b.opened && !b.mayDefer(sample) {
		b.owed = min(b.owed+samplesPerMiss, maxOwed)
	}
	if b.all.spend(sample); sample > b.settledUntil {
		b.unsettled.spend(sample)
	}
}
