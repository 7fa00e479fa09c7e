package option

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/refusal"
)

// Stacks says how a sample's callers are found.
type Stacks string

// The values of stacks=.
const (
	Auto          Stacks = "auto"
	framePointers Stacks = "fp"
	NoStacks      Stacks = "off"
)

// BPF says whether a BPF program captures the live stack and the frames of interpreters.
type BPF string

// The values of bpf=.
const (
	BPFAuto BPF = "auto"
	BPFOn   BPF = "on"
	BPFOff  BPF = "off"
)

const (
	// MaxLiveStackBytes is the most of a stack that is copied with BPF.
	MaxLiveStackBytes = 1 << 20
	// MaxStackBytes is the kernel's limit on sample_stack_user: a multiple of 8 below the 16-bit size of a record.
	MaxStackBytes = 65528
	// minClockPeriod is the shortest period that the kernel's timers keep, in nanoseconds.
	minClockPeriod = 10_000
	// DefaultDepth is the most frames kept of a stack, unless depth= says otherwise.
	DefaultDepth = 4096

	// The defaults of alloc and heap.
	memoryPeriod      = 512 << 10
	memoryFor         = time.Minute
	memoryMaxOverhead = 20
	maxMemoryPeriod   = 1 << 30
)

// Counter is the options of a counter. A zero member has not been given.
type Counter struct {
	Hz, Period         int64
	CountOnly          bool
	PIDs               []int32
	Cgroup             string
	Container, Service string // once one is found, Cgroup or PIDs says where
	CPUs               []int
	Images             []string
	Kernel, User       Switch
	Stacks             Stacks
	BPF                BPF
	StackBytes         int64
	Depth              int64
	RingBytes          int64
	Filter             string
	For                time.Duration
	MaxOverhead        int64 // percent of each busy thread's CPU time

	// These two belong to a command, not to the counter that it defines.
	Paused  Switch
	Replace bool
}

func counterTable() table[Counter] {
	type c = Counter
	return table[c]{"option", []entry[c]{
		field(Usage{"hz", "hz=N", "samples a second"}, func(o *c) *int64 { return &o.Hz }, number(100_000)),
		field(Usage{"period", "period=N", "one sample every N events, or on average every N bytes, as in 512K"}, func(o *c) *int64 { return &o.Period }, number(1<<62)),
		field(Usage{"count-only", "count-only", "count, and take no samples"}, func(o *c) *bool { return &o.CountOnly }, flag()),
		field(Usage{"pid", "pid=LIST", "these processes, with their threads and descendants"}, func(o *c) *[]int32 { return &o.PIDs }, pids()),
		field(Usage{"cgroup", "cgroup=PATH", "this cgroup and those below it"}, func(o *c) *string { return &o.Cgroup }, absolutePath()),
		field(Usage{"container", "container=NAME", "this running container, by its name or the start of its id"}, func(o *c) *string { return &o.Container }, text()),
		field(Usage{"service", "service=UNIT", "this running systemd unit"}, func(o *c) *string { return &o.Service }, text()),
		field(Usage{"cpu", "cpu=LIST", "these CPUs, as in 0,2-3"}, func(o *c) *[]int { return &o.CPUs }, cpus()),
		field(Usage{"image", "image=LIST", "keep samples whose program or innermost frame is one of these"}, func(o *c) *[]string { return &o.Images }, images()),
		field(Usage{"kernel", "kernel=off", "leave out the kernel"}, func(o *c) *Switch { return &o.Kernel }, onOff()),
		field(Usage{"user", "user=off", "leave out user code"}, func(o *c) *Switch { return &o.User }, onOff()),
		field(Usage{"stacks", "stacks=auto|fp|off", "unwind tables, frame pointers alone, or no callers"}, func(o *c) *Stacks { return &o.Stacks }, choice(Auto, framePointers, NoStacks)),
		field(Usage{"bpf", "bpf=auto|on|off", "with BPF, copy only the live stack, and see into interpreters"}, func(o *c) *BPF { return &o.BPF }, autoOnOff()),
		field(Usage{"stack-bytes", "stack-bytes=32K", "the most of the stack that a sample copies"}, func(o *c) *int64 { return &o.StackBytes }, size(64, MaxLiveStackBytes)),
		field(Usage{"depth", "depth=N", "the most frames kept of a stack"}, func(o *c) *int64 { return &o.Depth }, number(8192)),
		field(Usage{"ring", "ring=SIZE", "each CPU's buffer for samples"}, func(o *c) *int64 { return &o.RingBytes }, size(4<<10, 1<<30)),
		field(Usage{"filter", "filter=EXPR", "a tracepoint's filter"}, func(o *c) *string { return &o.Filter }, text()),
		field(Usage{"for", "for=10s", "stop after this long"}, func(o *c) *time.Duration { return &o.For }, duration(time.Millisecond)),
		field(Usage{"max-overhead", "max-overhead=20", "for alloc and heap: the percent of a busy thread's time that probes may take"}, func(o *c) *int64 { return &o.MaxOverhead }, percent()),
		field(Usage{"paused", "paused", "do not start yet"}, func(o *c) *Switch { return &o.Paused }, onOff()),
		field(Usage{"replace", "replace", "with new: redefine a counter that exists"}, func(o *c) *bool { return &o.Replace }, flag()),
	}}
}

// CounterUsage describes the options of a counter.
func CounterUsage() []Usage { return counterTable().usages() }

// New returns the options of a new counter.
func New(kind event.Kind, words []string) (Counter, error) {
	given, err := counterTable().assignments(words)
	if err != nil {
		return Counter{}, err
	}
	for _, a := range given {
		// pid=$(pgrep typo) must not mean the whole machine.
		if a.Value == "" && slices.Contains([]string{"pid", "cgroup", "container", "service"}, a.Key) {
			return Counter{}, invalid("%s= has no value; give one, or leave it out to count the whole machine", a.Key)
		}
	}
	return Counter{}.with(kind, given)
}

// With returns the options after a set command.
func (o Counter) With(kind event.Kind, words []string) (Counter, error) {
	given, err := counterTable().assignments(words)
	if err != nil {
		return Counter{}, err
	}
	o.Paused, o.Replace = Unset, false
	return o.asGiven().with(kind, given)
}

// asGiven drops where a container or a service was found.
func (o Counter) asGiven() Counter {
	if o.Container != "" || o.Service != "" {
		o.Cgroup, o.PIDs = "", nil
	}
	return o
}

func (o Counter) with(kind event.Kind, given []Assignment) (Counter, error) {
	if kind.Traits().Memory {
		if err := periodToBytes(given); err != nil {
			return Counter{}, err
		}
	}
	var fresh Counter
	if err := counterTable().apply(&fresh, given); err != nil {
		return Counter{}, err
	}
	if fresh.rates() > 0 {
		o.Hz, o.Period, o.CountOnly = 0, 0, false
	}
	if err := counterTable().apply(&o, given); err != nil {
		return Counter{}, err
	}
	if o.rates() == 0 {
		o.Hz, o.Period = defaultRate(kind)
	}
	return o, o.check(kind)
}

// periodToBytes lets a period be a size. For other events, 1K could as well mean 1000.
func periodToBytes(given []Assignment) error {
	for i, a := range given {
		if a.Key != "period" || a.Value == "" {
			continue
		}
		bytes, err := size(1, maxMemoryPeriod).parse(strings.ReplaceAll(a.Value, "_", ""))
		if err != nil {
			return refusal.New(refusal.CauseOf(err), "period=%s: %w", a.Value, err)
		}
		given[i].Value = strconv.FormatInt(bytes, 10)
	}
	return nil
}

func (o Counter) rates() int { return countTrue(o.Hz != 0, o.Period != 0, o.CountOnly) }

func (o Counter) targets() int {
	return countTrue(o.PIDs != nil, o.Cgroup != "", o.Container != "", o.Service != "")
}

func countTrue(all ...bool) (n int) {
	for _, set := range all {
		if set {
			n++
		}
	}
	return n
}

func defaultRate(kind event.Kind) (hz, period int64) {
	if hz := kind.Traits().DefaultHz; hz != 0 {
		return hz, 0
	}
	if kind.Traits().Memory {
		return 0, memoryPeriod
	}
	return 0, 1
}

func (o Counter) check(kind event.Kind) error {
	switch {
	case o.rates() > 1:
		return invalid("hz, period and count-only exclude each other; give one")
	case o.targets() > 1:
		return invalid("pid, cgroup, container and service exclude each other; give one")
	case o.Kernel == Off && o.User == Off:
		return invalid("kernel=off with user=off leaves nothing to count; drop one")
	case o.Filter != "" && !kind.Traits().Traced:
		return invalid("filter is for tracepoints; to choose processes use pid=, cgroup= or image=")
	case kind == event.Clock && o.Period != 0 && o.Period < minClockPeriod:
		return invalid("a clock's period is in nanoseconds, and at least %d; or use hz=", minClockPeriod)
	case kind == event.Wait && o.targets() == 0:
		return invalid("wait needs pid= or cgroup= (or container= or service=), since on a whole machine nearly every thread is waiting")
	case kind == event.Wait && (o.Period != 1 || o.CPUs != nil || o.Kernel == Off):
		return invalid("wait follows every switch of a thread, so it takes no hz, period, count-only, cpu or kernel=off")
	case kind.Traits().Memory:
		return o.checkMemory()
	case o.MaxOverhead != 0:
		return invalid("max-overhead is for alloc and heap; for this event, lower the rate with hz= or period=")
	}
	return nil
}

func (o Counter) checkMemory() error {
	switch {
	case o.targets() == 0:
		return invalid("alloc and heap need pid= or cgroup= (or container= or service=), since they put probes into each process that they watch")
	case o.Period == 0:
		return invalid("alloc and heap sample by bytes, so they take no hz or count-only; use period=, as in period=64K")
	case o.CPUs != nil || o.User == Off:
		return invalid("alloc and heap follow a program's own calls on every CPU, so they take no cpu or user=off")
	case o.BPF == BPFOff:
		return invalid("alloc and heap choose their samples in BPF, so they take no bpf=off")
	}
	return nil
}

// Effective fills in what has not been given. stack-bytes gets its default without BPF.
func (o Counter) Effective(kind event.Kind) Counter {
	stackBytes := int64(32 << 10)
	if kind.Traits().Traced {
		stackBytes = 8 << 10
	}
	o.Kernel, o.User, o.Stacks = cmp.Or(o.Kernel, On), cmp.Or(o.User, On), cmp.Or(o.Stacks, Auto)
	o.BPF, o.StackBytes, o.Depth = cmp.Or(o.BPF, BPFAuto), cmp.Or(o.StackBytes, stackBytes), cmp.Or(o.Depth, DefaultDepth)
	if kind.Traits().Memory {
		o.For, o.MaxOverhead = cmp.Or(o.For, memoryFor), cmp.Or(o.MaxOverhead, memoryMaxOverhead)
	}
	return o
}

// Assignments lists the options that define the counter.
func (o Counter) Assignments() []Assignment {
	o.Paused, o.Replace = Unset, false
	return counterTable().print(new(o.asGiven()))
}

// Words returns the options as a command would give them.
func (o Counter) Words() []string {
	var words []string
	for _, a := range o.Assignments() {
		if e, _ := counterTable().find(a.Key); e.isFlag() {
			words = append(words, a.Key)
		} else {
			words = append(words, a.Key+"="+a.Value)
		}
	}
	return words
}

// Same reports whether two sets of options define the same counter.
func (o Counter) Same(kind event.Kind, other Counter) bool {
	return slices.Equal(o.Effective(kind).Assignments(), other.Effective(kind).Assignments())
}

// SameEvents reports whether the kernel's events for the two would be the same, so that they need no reopening.
func (o Counter) SameEvents(kind event.Kind, other Counter) bool {
	o.Images, o.Depth, o.For = other.Images, other.Depth, other.For
	sameTarget := o.Cgroup == other.Cgroup && slices.Equal(o.PIDs, other.PIDs)
	return sameTarget && o.Same(kind, other) && o.StackBytes == other.StackBytes // whose default depends on BPF
}
