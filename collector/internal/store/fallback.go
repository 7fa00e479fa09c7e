package store

import (
	"fmt"
	"runtime/debug"
)

// guarded turns a panic in build into an error.
func guarded(build func() *Store) (s *Store, err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("rebuilding a store: %v\n%s", reason, debug.Stack())
		}
	}()
	return build(), nil
}

// ownerTotalsOnly is the fallback for when shrink panics. It reads no stack or name, which may be damaged, and keeps
// only how many samples each user has, as [other].
func ownerTotalsOnly(old *Tables) *Store {
	s := New()
	next := &s.tables
	none, other := s.text(""), s.text(OtherName)
	frame := next.Frames.Append(FrameEntry{Method: Intern(&next.Methods, &s.methods, MethodEntry{other, other}), File: none})
	location := s.appendLocation(LocationEntry{BuildID: none, Hint: none, First: frame, Frames: 1, Tier: NoTier, Detail: TierOnly})
	stack := appendIndexed(&next.Stacks, &s.stacks, StackEntry{Node: s.appendNode(Node{WholeRoot, location})})

	labels := LabelIDs{}.mapped(func(TextID) TextID { return other })
	owners := make(map[group]ProcessID)
	var counted set[ProcessID]
	keep := func(row *Row) bool {
		id := old.Tasks.At(row.Task).Process
		p := old.Processes.At(id)
		owner := group{uid: p.UID, private: p.Private}
		into, known := owners[owner]
		if !known {
			into = next.Processes.Append(ProcessEntry{Name: other, Program: none, Cmdline: none, Hint: none, UID: p.UID, Private: p.Private})
			owners[owner] = into
		}
		if counted.add(id) {
			next.Processes.edit(into).Merged += max(1, p.Merged)
		}
		kept := *row
		kept.Task, kept.Stack = s.task(Task{Process: into, Labels: labels}), stack
		addTotal(&next.Totals, &s.totals, kept)
		return true
	}
	old.Totals.All(keep)
	old.History.From(0)(keep)
	return s
}
