package event

import (
	"slices"
	"strings"
)

// Kind is the family of an event. It decides a counter's default options, and its sampler.
type Kind uint8

// The kinds. Hardware covers cache events, raw codes and every PMU's own events.
const (
	Clock Kind = iota
	Software
	Hardware
	Tracepoint
	Uprobe
	Kprobe
	Wait
	Alloc
	Heap
)

// Traits is what the rest of proffs needs to know of a kind.
type Traits struct {
	Name      string
	DefaultHz int64 // 0 samples every occurrence
	InKernel  bool  // it never happens in user code, so counting it takes the right to sample the kernel
	Traced    bool  // the kernel knows it as a tracepoint, so it takes a filter
	// ProbesFile and ProbesKernel say that it is made in tracefs, as a uprobe or a kprobe. Its name is then "NAME:TARGET".
	ProbesFile, ProbesKernel bool
	Memory                   bool // it probes the allocators of its target, and its value is bytes
	Gauge                    bool // a sample stays only until its block is freed
}

var kinds = []Traits{
	Clock:      {Name: "clock", DefaultHz: 99},
	Software:   {Name: "software", DefaultHz: 999},
	Hardware:   {Name: "hardware", DefaultHz: 99},
	Tracepoint: {Name: "tracepoint", InKernel: true, Traced: true},
	Uprobe:     {Name: "uprobe", Traced: true, ProbesFile: true},
	Kprobe:     {Name: "kprobe", InKernel: true, Traced: true, ProbesKernel: true},
	Wait:       {Name: "wait", InKernel: true},
	Alloc:      {Name: "memory", Memory: true},
	Heap:       {Name: "memory", Memory: true, Gauge: true},
}

// Traits returns the kind's row of the table.
func (k Kind) Traits() Traits { return kinds[k] }

func (k Kind) String() string { return kinds[k].Name }

// IsProbe reports whether the event pins a file or patches code while it is open.
func (t Traits) IsProbe() bool { return t.ProbesFile || t.ProbesKernel || t.Memory }

// IsGauge reports whether that is the canonical name of an event whose kind is a gauge.
func IsGauge(name string) bool {
	g, ok := findGeneric(name)
	return ok && g.kind.Traits().Gauge
}

// WithoutTarget cuts the target off the name of a probe. That can be another user's file, or a kernel address.
func WithoutTarget(name string) string {
	prefix, _, _ := strings.Cut(name, ":")
	if slices.ContainsFunc(kinds, func(t Traits) bool { return t.Name == prefix && t.IsProbe() }) {
		return prefix
	}
	return name
}
