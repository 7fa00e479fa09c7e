package hotspot

import (
	"time"

	"github.com/proffs/proffs/jit/internal/code"
)

const (
	// warmUp is how long a JVM's samples are looked up promptly in any case. Its exit costs the names of one batch,
	// which would be much of a short-lived JVM's profile.
	warmUp = code.Time(5 * time.Second)
	// missEvery is how often a sample may lose a name by being looked up too late: 0.3% of a busy thread's at 99 Hz.
	missEvery = code.Time(3 * time.Second)
	// missBurst is how far that allowance may be saved up, or overdrawn.
	missBurst = 10 * missEvery
)

// missBudget is a token bucket of samples whose code was freed before it was looked up. While it has tokens, the JVM
// can be read in larger batches, which is far cheaper.
type missBudget struct {
	opened     code.Time
	spentUntil code.Time // the allowance is used up to here
	lastMiss   code.Time
}

func (b *missBudget) mayDefer(now code.Time) bool { return now > max(b.opened+warmUp, b.spentUntil) }

// miss notes a frame that has lost its name. A sample counts once, however many such frames it has.
func (b *missBudget) miss(sample code.Time) {
	if sample != b.lastMiss {
		b.lastMiss = sample
		b.spentUntil = min(max(b.spentUntil, sample-missBurst)+missEvery, sample+missBurst)
	}
}
