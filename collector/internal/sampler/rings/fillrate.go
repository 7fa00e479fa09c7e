package rings

import (
	"time"

	"github.com/proffs/proffs/collector/internal/pace"
	"github.com/proffs/proffs/collector/internal/sampler"
)

// pollFor outlasts short lulls, since it takes a system call for each ring to watch them again.
const pollFor = time.Second

// fillRate is how fast a sampler's rings fill.
type fillRate struct {
	interval  time.Duration // between the samples of a busy CPU; 0 if that depends on the program
	steady    bool          // samples come in no bursts, as those of a clock
	records   int           // since the last pollInterval or countdown
	largest   int           // of all records so far, in bytes
	pollUntil time.Time
}

func (f *fillRate) add(recordBytes int) {
	f.records++
	f.largest = max(f.largest, recordBytes)
}

// pollInterval returns how often to read rings that hold so many samples each, or Forever to wait for their wake-ups.
// Each busy ring sends its own, which on a large machine is a wake-up for nearly every sample.
func (f *fillRate) pollInterval(capacity int, now time.Time) time.Duration {
	if f.steady && f.records > max(capacity/8, 1) {
		f.pollUntil = now.Add(pollFor)
	}
	f.records = 0
	if interval := f.interval * time.Duration(capacity) / 4; interval != 0 && now.Before(f.pollUntil) {
		return interval
	}
	return sampler.Forever
}

// countdown returns after how many small samples a CPU should wake the engine. A busy engine comes soon by itself.
func (f *fillRate) countdown() uint64 {
	const samples = 15
	seen := pace.Activity{Samples: f.records}
	if f.records = 0; seen.IsIdle() {
		return samples
	}
	return 0
}
