package store

import (
	"math"

	"github.com/proffs/proffs/collector/internal/label"
)

// Positions in the tables of one snapshot.
type (
	TextID     uint32
	MethodID   uint32
	FunctionID uint32
	FrameID    uint32
	LocationID uint32
	NodeID     uint32
	StackID    uint32
	ProcessID  uint32
	TaskID     uint32
	TotalID    uint32
)

// Snapshot is the samples of a store at one moment. It never changes, so any goroutine may read it.
type Snapshot struct {
	Moment
	Tables
	Series Series
}

// Tables is the content of a store. Texts and methods are distinct, so they may be compared by id.
type Tables struct {
	Texts     Texts
	Methods   Table[MethodID, MethodEntry]
	Functions Table[FunctionID, FunctionEntry]
	Frames    Table[FrameID, FrameEntry]
	Locations Table[LocationID, LocationEntry]
	Nodes     Table[NodeID, Node]
	Stacks    Table[StackID, StackEntry]
	Processes Table[ProcessID, ProcessEntry]
	Tasks     Table[TaskID, Task]
	Totals    Table[TotalID, Row]
	History   History
}

// Bytes returns the memory that the tables hold, shared or not.
func (t *Tables) Bytes() int {
	return t.Texts.Bytes() + t.Methods.Bytes() + t.Functions.Bytes() + t.Frames.Bytes() + t.Locations.Bytes() +
		t.Nodes.Bytes() + t.Stacks.Bytes() + t.Processes.Bytes() + t.Tasks.Bytes() + t.Totals.Bytes() + t.History.bytes()
}

func (t *Tables) share() Tables {
	return Tables{
		t.Texts.share(), t.Methods.share(), t.Functions.share(), t.Frames.share(), t.Locations.share(), t.Nodes.share(),
		t.Stacks.share(), t.Processes.share(), t.Tasks.share(), t.Totals.share(), t.History.share(),
	}
}

// Fork returns a copy whose locations, nodes and stacks may be added to and changed. It does not write to s.
func (s *Snapshot) Fork() *Snapshot {
	fork := Snapshot{Moment: s.Moment, Tables: s.Tables}
	fork.Locations, fork.Nodes, fork.Stacks = s.Locations.fork(), s.Nodes.fork(), s.Stacks.fork()
	return &fork
}

// MoveStack makes a stack of a fork end at another node.
func (t *Tables) MoveStack(id StackID, to NodeID) { t.Stacks.edit(id).Node = to }

// Leaf returns the innermost location of a stack.
func (t *Tables) Leaf(id StackID) LocationID { return t.Nodes.At(t.Stacks.At(id).Node).Location }

// MethodEntry is a function's name within an image.
type MethodEntry struct{ Image, Name TextID }

func (m MethodEntry) hash() uint32 { return HashWord(pair(m.Image, m.Name)) }

// FrameEntry is a Frame.
type FrameEntry struct {
	Method   MethodID
	File     TextID
	Line     int32
	Function FunctionRef
}

// Detail is how much folding has left of a location. Session files hold these numbers.
type Detail uint8

// The levels of detail.
const (
	Exact      Detail = iota
	MethodOnly        // no address, build id or line, but it may keep its physical function
	TierOnly          // the method is [other]
)

// LocationEntry is a Location. Its frames, at least one, are consecutive from First, innermost first.
type LocationEntry struct {
	key             Key // of an Exact location in a live store
	Address, Digest uint64
	BuildID, Hint   TextID
	First           FrameID
	Frames          uint8
	Tier            Tier
	Detail          Detail
}

// Physical returns the outermost frame, which is not inlined.
func (l *LocationEntry) Physical() FrameID { return l.First + FrameID(l.Frames) - 1 }

// The roots of the stack trie, which say how a stack starts. They have no entry in Nodes.
const (
	WholeRoot NodeID = math.MaxUint32 - iota
	TruncatedRoot
	OtherRoot // the callers were folded away
)

// IsRoot reports whether a walk towards the outermost frame has ended.
func (id NodeID) IsRoot() bool { return id >= OtherRoot }

// Node is a location and its callers. Its Parent is a root or an earlier node.
type Node struct {
	Parent   NodeID
	Location LocationID
}

func (n Node) hash() uint32 { return HashWord(pair(n.Parent, n.Location)) }

// StackEntry is a node at which samples were taken. There are far fewer of these than nodes, so queries count by them.
type StackEntry struct {
	Node    NodeID
	keyHash uint32 // of the whole stack's keys, in a live store
}

func (s StackEntry) hash() uint32 { return s.keyHash }

// ProcessEntry is a Process, or several that have been merged.
type ProcessEntry struct {
	Key                          ProcessKey
	Start, End                   Time
	Merged                       uint64 // how many processes it stands for; 0 for a single one
	PID, Parent, NSPID           int32
	Name, Program, Cmdline, Hint TextID
	UID                          uint32
	Private                      bool

	// The number of later processes with this PID whose entries were dropped: in all, and of those that its owner may see.
	Forgotten, ForgottenOwn uint32
}

// Task is a thread and its labels at the time of a sample. TID is 0 in the totals.
type Task struct {
	Process ProcessID
	TID     int32
	Labels  LabelIDs
}

// NoTID is the TID of a task in the history that stands for all threads with its labels.
const NoTID = -1

// LabelIDs is label.Values as positions in the texts.
type LabelIDs [label.Count]TextID

// mapped returns what change makes of each id.
func (ids LabelIDs) mapped(change func(TextID) TextID) LabelIDs {
	for l, id := range ids {
		ids[l] = change(id)
	}
	return ids
}

// Labels returns a task's value of each label.
func (t *Tables) Labels(task *Task) (values label.Values) {
	for l, id := range task.Labels {
		values[l] = t.Texts.At(id)
	}
	return values
}

func (t Task) hash() uint32 { return hashTask(&t) }

func hashTask(t *Task) uint32 {
	var labels uint64
	for l := range t.Labels {
		labels = labels*0x9e3779b1 + uint64(t.Labels[l])
	}
	return uint32(Mix(Mix(0, pair(t.Process, uint32(t.TID))), labels))
}

// A row's count, CPU and truncation share one word.
const (
	countBits    = 48
	MaxCount     = 1<<countBits - 1
	MaxCPU       = 1<<15 - 2
	NoCPU        = -1
	truncatedBit = 1 << 63
)

// Row is some samples with the same task and stack. In the totals, Time is that of the latest, and there is no CPU.
type Row struct {
	Time   Time
	Value  uint64
	packed uint64
	Task   TaskID
	Stack  StackID
}

// NewRow returns a row. A CPU out of range becomes NoCPU, and count stops at MaxCount.
func NewRow(at Time, task TaskID, stack StackID, cpu int32, count, value uint64, truncated bool) Row {
	packed := min(count, MaxCount)
	if cpu >= 0 && cpu <= MaxCPU {
		packed |= uint64(cpu+1) << countBits
	}
	if truncated {
		packed |= truncatedBit
	}
	return Row{Time: at, Value: value, packed: packed, Task: task, Stack: stack}
}

// Count returns the number of samples.
func (r *Row) Count() uint64 { return r.packed & MaxCount }

// CPU returns the CPU, or NoCPU.
func (r *Row) CPU() int32 { return int32(r.packed&^truncatedBit>>countBits) - 1 }

// Truncated reports whether the stack lacked its outer frames when it was taken.
func (r *Row) Truncated() bool { return r.packed&truncatedBit != 0 }
