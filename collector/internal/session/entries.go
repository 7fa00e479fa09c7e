package session

import (
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/proffs/proffs/collector/internal/containers"
	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
)

// counterState is what the decoder knows of the counter whose tables it is reading.
type counterState struct {
	tables     *store.Tables
	framesUsed int      // by the locations so far
	depths     []uint16 // by node
	samples    uint64
}

// below checks a value against its limit. An entry may refer only to entries before it.
func (d *decoder) below(value, limit uint64, what string) uint64 {
	if value >= limit {
		d.fail("%s %d is out of range", what, value)
		return 0
	}
	return value
}

func (d *decoder) index(value uint64, entries int, what string) uint32 {
	return uint32(d.below(value, uint64(entries), what))
}

func (d *decoder) text(value uint64) store.TextID {
	return store.TextID(d.index(value, d.tables.Texts.Len(), "text"))
}

func (d *decoder) word(value uint64) uint32 { return uint32(d.below(value, 1<<32, "32-bit number")) }

func (d *decoder) flag(value uint64) bool { return d.below(value, 2, "flag") == 1 }

func (d *decoder) entry(table protowire.Number, v []uint64) {
	t := d.tables
	switch table {
	case methodsRecord:
		t.Methods.Append(store.MethodEntry{Image: d.text(v[0]), Name: d.text(v[1])})
	case functionsRecord:
		t.Functions.Append(store.FunctionEntry{
			Offset: v[0], Signature: d.text(v[1]), WholeSignature: d.flag(v[2]), Symbol: d.text(v[3]), StartLine: int32(d.word(v[4])),
		})
	case framesRecord:
		function := store.FunctionRef(d.index(v[frameFunctionColumn], t.Functions.Len()+1, "function"))
		method := store.MethodID(d.index(v[0], t.Methods.Len(), "method"))
		t.Frames.Append(store.FrameEntry{Method: method, File: d.text(v[1]), Line: int32(d.word(v[2])), Function: function})
	case locationsRecord:
		t.Locations.Append(d.location(v))
	case nodesRecord:
		t.Nodes.Append(d.node(v))
	case stacksRecord:
		t.Stacks.Append(store.StackEntry{Node: store.NodeID(d.index(v[0], t.Nodes.Len(), "node"))})
	case processesRecord:
		t.Processes.Append(store.ProcessEntry{
			Key: store.ProcessKey(v[0]), Start: store.Time(v[1]), End: store.Time(v[2]), Merged: d.below(v[3], store.MaxCount, "process count"),
			PID: int32(d.word(v[4])), Parent: int32(d.word(v[5])), NSPID: int32(d.word(v[6])),
			Name: d.text(v[7]), Program: d.text(v[8]), Cmdline: d.text(v[9]), Hint: d.text(v[10]),
			UID: d.word(v[11]), Private: d.flag(v[12]), Forgotten: d.word(v[13]), ForgottenOwn: d.word(v[14]),
		})
	case tasksRecord:
		t.Tasks.Append(d.task(v))
	case totalsRecord:
		d.below(v[3], 1, "a total's CPU")
		t.Totals.Append(d.row(v))
	case historyRecord:
		t.History.Append(d.row(v))
	}
}

func (d *decoder) location(v []uint64) store.LocationEntry {
	first := d.framesUsed
	frames := d.index(v[0]-1, min(store.MaxInline, d.tables.Frames.Len()-first), "inline depth") + 1
	d.framesUsed += int(frames)
	return store.LocationEntry{
		First: store.FrameID(first), Frames: uint8(frames), Address: v[1], BuildID: d.text(v[2]), Hint: d.text(v[3]),
		Tier:   store.Tier(d.index(v[4], int(store.NoTier)+1, "tier")),
		Detail: store.Detail(d.index(v[5], int(store.TierOnly)+1, "detail")),
		Digest: v[locationDigestColumn],
	}
}

func (d *decoder) node(v []uint64) store.Node {
	node := store.Node{Location: store.LocationID(d.index(v[1], d.tables.Locations.Len(), "location"))}
	var callers uint16
	if parent := store.NodeID(d.index(v[0], roots+d.tables.Nodes.Len(), "parent")); parent < roots {
		node.Parent = store.WholeRoot - parent
	} else {
		node.Parent, callers = parent-roots, d.depths[parent-roots]
	}
	d.below(uint64(callers), store.MaxDepth, "stack depth")
	d.depths = append(d.depths, callers+1)
	return node
}

// absentLabel marks a label that the file has no column for, until endCounter gives it a text.
const absentLabel store.TextID = math.MaxUint32

func (d *decoder) task(v []uint64) store.Task {
	task := store.Task{Process: store.ProcessID(d.index(v[0], d.tables.Processes.Len(), "process")), TID: int32(d.word(v[1]))}
	for l := range task.Labels {
		task.Labels[l] = absentLabel
		if column := firstLabelColumn + l; column < len(v) {
			task.Labels[l] = d.text(v[column])
		}
	}
	return task
}

// endCounter gives absent labels what the cgroup's path tells. Those texts cannot be added sooner, as they would shift
// the file's own.
func (d *decoder) endCounter() {
	if d.tables == nil {
		return
	}
	texts := &d.tables.Texts
	derived, ids := map[store.TextID]*label.Values{}, map[string]store.TextID{}
	for task := range d.tables.Tasks.All {
		if cgroup := task.Labels[label.Cgroup]; slices.Contains(task.Labels[:], absentLabel) && derived[cgroup] == nil {
			labels := containers.FromPath(texts.At(cgroup))
			derived[cgroup] = new(label.Values)
			labels.Apply(derived[cgroup])
			for _, text := range derived[cgroup] {
				ids[text] = absentLabel
			}
		}
	}
	if len(derived) == 0 {
		return
	}
	for id := range store.TextID(texts.Len()) {
		if ids[texts.At(id)] == absentLabel {
			ids[texts.At(id)] = id
		}
	}
	for task := range d.tables.Tasks.All {
		for l, id := range task.Labels {
			if id != absentLabel {
				continue
			}
			text := derived[task.Labels[label.Cgroup]][l]
			if ids[text] == absentLabel {
				ids[text] = texts.Append(text)
			}
			task.Labels[l] = ids[text] // no snapshot shares these tables yet
		}
	}
}

func (d *decoder) row(v []uint64) store.Row {
	task := store.TaskID(d.index(v[1], d.tables.Tasks.Len(), "task"))
	stack := store.StackID(d.index(v[2], d.tables.Stacks.Len(), "stack"))
	cpu, count, value := int32(d.index(v[3], store.MaxCPU+2, "CPU"))-1, d.below(v[4], store.MaxCount+1, "count"), v[5]
	d.samples = d.below(d.samples+count, math.MaxInt64, "sum of samples")
	if count == 0 && value == 0 {
		d.fail("a row is empty")
	}
	return store.NewRow(store.Time(v[0]), task, stack, cpu, count, value, d.flag(v[6]))
}
