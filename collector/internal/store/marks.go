package store

import (
	"cmp"
	"slices"
	"unsafe"
)

// The bytes that an entry takes in a rebuilt store, its index slot included.
const (
	textCost     = int(unsafe.Sizeof(textSpan{})) + indexEntryBytes
	methodCost   = int(unsafe.Sizeof(MethodEntry{})) + indexEntryBytes
	functionCost = int(unsafe.Sizeof(FunctionEntry{})) + indexEntryBytes
	frameCost    = int(unsafe.Sizeof(FrameEntry{}))
	locationCost = int(unsafe.Sizeof(LocationEntry{})) + indexEntryBytes
	nodeCost     = int(unsafe.Sizeof(Node{}))
	stackCost    = int(unsafe.Sizeof(StackEntry{})) + indexEntryBytes
	processCost  = int(unsafe.Sizeof(ProcessEntry{})) + 2*indexEntryBytes
	taskCost     = int(unsafe.Sizeof(Task{})) + indexEntryBytes
	totalCost    = rowBytes + indexEntryBytes
)

// set is a set of ids, one bit each.
type set[ID ~uint32] struct {
	words []uint64
	len   int
}

func (s *set[ID]) has(id ID) bool {
	return int(id/64) < len(s.words) && s.words[id/64]&(1<<(id%64)) != 0
}

// add reports whether id is new.
func (s *set[ID]) add(id ID) bool {
	if s.has(id) {
		return false
	}
	if missing := int(id/64) + 1 - len(s.words); missing > 0 {
		s.words = append(s.words, make([]uint64, missing)...)
	}
	s.words[id/64] |= 1 << (id % 64)
	s.len++
	return true
}

func (s *set[ID]) clone() set[ID] { return set[ID]{slices.Clone(s.words), s.len} }

// marks is the mark phase of a mark-and-compact: the entries that some rows refer to, and the bytes that a store of just
// those would take.
type marks struct {
	tables    *Tables
	bytes     int
	texts     set[TextID]
	methods   set[MethodID]
	functions set[FunctionID]
	locations set[LocationID]
	nodes     set[NodeID]
	stacks    set[StackID]
	processes set[ProcessID]
	tasks     set[TaskID]

	indexedNodes int // an upper bound on the nodes that will need an index entry
}

func (m *marks) clone() *marks {
	return &marks{
		m.tables, m.bytes, m.texts.clone(), m.methods.clone(), m.functions.clone(), m.locations.clone(), m.nodes.clone(),
		m.stacks.clone(), m.processes.clone(), m.tasks.clone(), m.indexedNodes,
	}
}

// withTotals returns a copy of m that also has these totals.
func (m *marks) withTotals(totals *Table[TotalID, Row]) *marks {
	m = m.clone()
	for row := range totals.All {
		m.row(row, totalCost)
	}
	return m
}

func (m *marks) row(row *Row, cost int) {
	m.bytes += cost
	if m.tasks.add(row.Task) {
		task := m.tables.Tasks.At(row.Task)
		m.bytes += taskCost
		m.text(task.Labels[:]...)
		m.process(task.Process)
	}
	if m.stacks.add(row.Stack) {
		m.bytes += stackCost
		for id := m.tables.Stacks.At(row.Stack).Node; !id.IsRoot() && m.nodes.add(id); id = m.tables.Nodes.At(id).Parent {
			node := m.tables.Nodes.At(id)
			m.bytes += nodeCost
			if !node.followsParent(id) {
				m.bytes += indexEntryBytes
				m.indexedNodes++
			}
			m.location(node.Location)
		}
	}
}

func (m *marks) process(id ProcessID) {
	if m.processes.add(id) {
		p := m.tables.Processes.At(id)
		m.bytes += processCost
		m.text(p.Name, p.Program, p.Cmdline, p.Hint)
	}
}

func (m *marks) location(id LocationID) {
	if !m.locations.add(id) {
		return
	}
	location := m.tables.Locations.At(id)
	m.bytes += locationCost + int(location.Frames)*frameCost
	m.text(location.BuildID, location.Hint)
	for id := location.First; id <= location.Physical(); id++ {
		frame := m.tables.Frames.At(id)
		m.text(frame.File)
		if m.methods.add(frame.Method) {
			method := m.tables.Methods.At(frame.Method)
			m.bytes += methodCost
			m.text(method.Image, method.Name)
		}
		if frame.Function != NoFunction && m.functions.add(frame.Function.ID()) {
			function := m.tables.Functions.At(frame.Function.ID())
			m.bytes += functionCost
			m.text(function.Signature, function.Symbol)
		}
	}
}

func (m *marks) text(ids ...TextID) {
	for _, id := range ids {
		if m.texts.add(id) {
			m.bytes += textCost + len(m.tables.Texts.At(id))
		}
	}
}

// reusedPIDs returns, for each PID that a marked process and another have had, all its processes, newest first.
func (m *marks) reusedPIDs() [][]ProcessID {
	table := &m.tables.Processes
	var ids []ProcessID
	for id := range ProcessID(table.Len()) {
		if table.At(id).Merged == 0 {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b ProcessID) int {
		return cmp.Or(cmp.Compare(table.At(a).PID, table.At(b).PID), cmp.Compare(table.At(b).Key, table.At(a).Key))
	})
	var reused [][]ProcessID
	for len(ids) > 0 {
		n := 1
		for n < len(ids) && table.At(ids[n]).PID == table.At(ids[0]).PID {
			n++
		}
		if n > 1 && slices.ContainsFunc(ids[:n], m.processes.has) {
			reused = append(reused, ids[:n])
		}
		ids = ids[n:]
	}
	return reused
}

// newestHolders marks the processes that have taken over the PIDs of marked ones, as they may yet get samples.
func (m *marks) newestHolders() {
	for _, holders := range m.reusedPIDs() {
		m.process(holders[0])
	}
}

// countForgotten records in each marked process how many later holders of its PID are being dropped, so that the N of
// its name PID~N does not change.
func (m *marks) countForgotten() {
	byOwner := make(map[uint32]uint32)
	for _, holders := range m.reusedPIDs() {
		clear(byOwner)
		var forgotten uint32
		for _, id := range holders {
			if p := m.tables.Processes.At(id); !m.processes.has(id) {
				forgotten++
				if !p.Private {
					byOwner[p.UID]++
				}
			} else if forgotten > 0 {
				p = m.tables.Processes.edit(id)
				p.Forgotten += forgotten
				p.ForgottenOwn += byOwner[p.UID]
			}
		}
	}
}
