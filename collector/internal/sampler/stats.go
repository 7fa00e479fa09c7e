package sampler

// Stats is a sampler's running totals.
type Stats struct {
	Count            uint64 // of the event, sampled or not
	Enabled, Running uint64 // nanoseconds, summed over threads or CPUs
	Lost             uint64 // records
	Throttled        uint64 // how often the kernel held the rate down
	Overflows        uint64 // how often a buffer was found to have been full
	Crowded          uint64 // stacks of which little was copied, since a buffer was nearly full
	PrivilegedExecs  uint64 // at each, the kernel took its inherited events from a process

	// Due is how many samples the count calls for, and Arrived how many of those came or were lost. Both stay 0 while
	// the two cannot be compared. A change of options opens another sampler, so each rate has its own share in them.
	Due, Arrived uint64

	// Busy is the CPU time of the probed threads, in nanoseconds, and InProbes how much of that the probes took.
	Busy, InProbes uint64
	// Of the events that probe allocators: the processes that had probes, and those that could not be given all of theirs;
	// the samples that were chosen and found no room; and the times that probes had nearly all of a process's time.
	Probed, Unprobed, Unsampled, Swamped uint64
	// InJVMs is the part of Enabled for which alloc counted Java objects, in place of native memory.
	InJVMs uint64
}

// Plus adds two sets of totals.
func (s Stats) Plus(t Stats) Stats { return s.combine(t, func(a, b uint64) uint64 { return a + b }) }

// Minus is what has been counted since the totals were t.
func (s Stats) Minus(t Stats) Stats { return s.combine(t, func(a, b uint64) uint64 { return a - b }) }

func (s Stats) combine(t Stats, op func(a, b uint64) uint64) Stats {
	return Stats{
		op(s.Count, t.Count), op(s.Enabled, t.Enabled), op(s.Running, t.Running), op(s.Lost, t.Lost),
		op(s.Throttled, t.Throttled), op(s.Overflows, t.Overflows), op(s.Crowded, t.Crowded), op(s.PrivilegedExecs, t.PrivilegedExecs),
		op(s.Due, t.Due), op(s.Arrived, t.Arrived), op(s.Busy, t.Busy), op(s.InProbes, t.InProbes),
		op(s.Probed, t.Probed), op(s.Unprobed, t.Unprobed), op(s.Unsampled, t.Unsampled), op(s.Swamped, t.Swamped),
		op(s.InJVMs, t.InJVMs),
	}
}
