package collector

import "github.com/proffs/proffs/collector/internal/event"

// IsTracepoint reports whether an entry of [Collector.Events] is a tracepoint.
func IsTracepoint(listed Field) bool { return listed.Key == event.Tracepoint.String() }

// SamplesEveryOccurrence reports whether a counter of the event does so unless it is given a rate, as one of a
// tracepoint, a probe or wait does. It is false for a name that is no event on this machine.
func SamplesEveryOccurrence(name string) bool {
	e, err := event.Host().Parse(name)
	return err == nil && e.Kind.Traits().DefaultHz == 0
}

// ProbesAllocators reports whether an event is alloc or heap. If the command that [Collector.Launch] starts for one has
// SysProcAttr.Ptrace set, it runs only once it has its probes.
//
// Deprecated: plumbing between proffs's own packages.
func ProbesAllocators(name string) bool {
	e, err := event.Host().Parse(name)
	return err == nil && e.Kind.Traits().Memory
}
