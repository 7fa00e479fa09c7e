// Package sampler is the interface between the engine and the sources of samples.
//
// A [Driver] opens a [Sampler] for each counter. The engine merges the records of all samplers by time, and has each
// applied in its turn. What a record means is up to its sampler: it updates the process table, or gives the counter's
// [ingest.Sink] a sample with a weight of the sampler's choosing.
//
// A new kind of event is a package below this one with a Driver. Package rings serves every event that takes one
// perf sample for each period. Package wait shows how to build on its rings and give the records another meaning.
package sampler

import (
	"time"

	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/perf"
)

// Time is CLOCK_MONOTONIC in nanoseconds.
type Time = perf.Time

// WriteLag is how long after its timestamp a record is certain to be readable.
const WriteLag = time.Millisecond

// Driver is one way of taking samples.
type Driver interface {
	// Open returns a stopped sampler, or a refusal. It may block.
	Open(Definition, *ingest.Sink) (Sampler, error)
	// Notes says what a reader should know about a counter that has these statistics.
	Notes(d Definition, stats Stats) []string
}

// Sampler is the kernel's side of one counter.
type Sampler interface {
	// The command lock is held for these two, and the engine's is not. They may block.

	Start()
	Close()

	// The engine's lock is held for these. They must not block.

	// Stop ends the sampling at once. Records that have been written are still read.
	Stop()
	Streams() []Stream
	// Flush stores what has built up by a time without a record, such as the waits that are in progress.
	Flush(until Time)
	// Tick is called before the engine sleeps, and returns the longest sleep that the sampler allows. An idle engine
	// wants to be woken for the next record of a process.
	Tick(now time.Time, idle bool) (maxSleep time.Duration)
	Stats() (Stats, error)

	// Info needs either lock.
	Info() Info
}

// Forever is the longest sleep of a sampler that will wake the engine itself.
const Forever = time.Duration(1<<63 - 1)

// Stream is records in time order, as those of one CPU are.
type Stream interface {
	// Poll looks for new records, and returns the time of the oldest.
	Poll() (at Time, ok bool)
	// Apply acts on the oldest record. All earlier records of all streams have been applied.
	Apply()
	// Lose accounts for the oldest record, whose Apply has panicked.
	Lose()
	// Next drops the oldest record, and returns the time of the next one that Poll has seen.
	Next() (at Time, ok bool)
}

// Info describes an open sampler.
type Info struct {
	Tracker Tracker // nil if it takes no samples
	Bytes   int     // of its rings and BPF maps
	Capture Capture
	// Problems, if set, says what keeps a running sampler from covering its target. It needs no lock, and may block.
	Problems func() []string
}

// Capture says how a sampler gets its stacks.
type Capture struct {
	BPF        bool
	Reason     string // why BPF is off
	StackBytes int64  // the most that a sample copies
}

// Tracker reports the forks, execs and mmaps without which samples cannot be named. It is enabled before its sampler
// starts, and disabled once the last sample has been stored. Only the command lock is held for its methods.
type Tracker interface {
	Enable()
	Disable()
	// Members lists the processes that the sampler covers now.
	Members() []int32
	// TracksAll reports whether the records cover the whole machine, as they may even if the samples do not.
	TracksAll() bool
}

// CPUAdder is a Sampler that must be told of CPUs that come online.
type CPUAdder interface {
	// AddCPUs extends the sampler to the online CPUs that it lacks, or that have been offline, and returns those. The
	// command lock is held.
	AddCPUs(online []int) (fresh []int, err error)
}

// LaunchHolder is a Sampler that has work to do before a launched command runs.
type LaunchHolder interface {
	// Launched is called on the thread that has just started the command. If that thread traces it, it lets it go.
	Launched() error
}

// Host is what the engine does for samplers. Its lock must not be held by the caller.
type Host interface {
	// Do runs work with the engine's lock held.
	Do(work func())
	// DoAfterDrain is Do, once all records from before the call have been applied.
	DoAfterDrain(work func())
	// Scan reads processes from /proc, and returns when the process table has them.
	Scan(pids []int32)
	// Wake has the engine read the streams soon. It needs no lock and takes none.
	Wake()
	Settings() option.Settings
	// BufferBytes adds up the Info.Bytes of all counters, and the BPF maps that they share.
	BufferBytes() int
}
