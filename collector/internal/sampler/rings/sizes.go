package rings

import (
	"math/bits"
	"runtime"
	"time"

	"github.com/proffs/proffs/collector/internal/perf"
)

const (
	// ringSeconds is how long the reader may be kept from a ring before samples are lost.
	ringSeconds = 0.4
	// ampleRingSeconds is the same where that takes little memory, as at the default rate.
	ampleRingSeconds, littleRingBytes = 1.0, 2 << 20
	// deepStacksInRing is how many of the deepest stacks that BPF copies a ring should hold.
	deepStacksInRing = 4
	// unknownRate is assumed of an event that samples by period, in samples a second.
	unknownRate = 2500
	// leastTrackerBytes holds the records of a few execs.
	leastTrackerBytes = 16 << 10
	// ampleProcs is enough for the engine, the garbage collector and a few readers to have a processor each.
	ampleProcs = 8
)

// bytesPerSecond estimates what a busy CPU writes to its ring.
func bytesPerSecond(interval time.Duration, sampling perf.Sampling) float64 {
	rate := float64(unknownRate)
	if interval != 0 {
		rate = 1 / interval.Seconds()
	}
	return rate * float64(sampling.SampleBytes())
}

func wantedRingBytes(interval time.Duration, sampling perf.Sampling) int {
	perSecond := bytesPerSecond(interval, sampling)
	wanted := int(max(ringSeconds*perSecond, min(ampleRingSeconds*perSecond, littleRingBytes)))
	if sampling.Program != nil {
		wanted = max(wanted, deepStacksInRing*sampling.Program.MostBytes())
	}
	return wanted
}

// sampleRingBytes is the size of each CPU's ring for a new counter. All rings together get half of the memory, and each
// counter's at most half of what the others have left of that.
func sampleRingBytes(wanted, cpus, memory, inUse int) int {
	room := memory/2 - inUse
	return powerOfTwo(max(min(wanted, room/2/cpus), min(256<<10, memory/4/cpus)))
}

func trackerRingBytes(cpus int, features perf.Features) int {
	if !features.WholeMachine {
		return 128 << 10 // a user has little locked memory, and samples need it more
	}
	return powerOfTwo(min(max(4<<20/cpus, 64<<10), 512<<10))
}

// powerOfTwo rounds down.
func powerOfTwo(n int) int { return 1 << (bits.Len(uint(max(n, 1))) - 1) }

// raiseProcsFor raises GOMAXPROCS if the rings fill quickly. With too few processors Go would queue the engine for 10 ms
// behind each reader's query, whereas the kernel runs a thread that has slept at once.
func raiseProcsFor(sampling perf.Sampling, interval time.Duration) {
	seconds := float64(sampling.RingBytes) / bytesPerSecond(interval, sampling)
	if seconds < ringSeconds/2 && runtime.GOMAXPROCS(0) < ampleProcs {
		runtime.GOMAXPROCS(ampleProcs)
	}
}
