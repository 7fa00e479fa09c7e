package store

// compact returns a store with the rows of m's tables and only the marked entries, which must cover those rows.
// Entries keep their order, so each table is one pass.
func compact(m *marks) *Store {
	old, s := m.tables, New()
	next := &s.tables
	s.texts.reserve(m.texts.len)
	s.methods.reserve(m.methods.len)
	s.functions.reserve(m.functions.len)
	s.locations.reserve(m.locations.len)
	s.nodes.reserve(m.indexedNodes)
	s.stacks.reserve(m.stacks.len)
	s.processes.reserve(m.processes.len)
	s.tasks.reserve(m.tasks.len)
	s.totals.reserve(old.Totals.Len())

	texts := move(&m.texts, func(id TextID, _ []TextID) TextID { return s.text(old.Texts.At(id)) })
	methods := move(&m.methods, func(id MethodID, _ []MethodID) MethodID {
		method := old.Methods.At(id)
		return Intern(&next.Methods, &s.methods, MethodEntry{texts[method.Image], texts[method.Name]})
	})
	functions := move(&m.functions, func(id FunctionID, _ []FunctionID) FunctionID {
		function := *old.Functions.At(id)
		function.Signature, function.Symbol = texts[function.Signature], texts[function.Symbol]
		return Intern(&next.Functions, &s.functions, function)
	})
	locations := move(&m.locations, func(id LocationID, _ []LocationID) LocationID {
		location, first := *old.Locations.At(id), FrameID(next.Frames.Len())
		for id := location.First; id <= location.Physical(); id++ {
			frame := *old.Frames.At(id)
			if frame.Function != NoFunction {
				frame.Function = functions[frame.Function.ID()].Ref()
			}
			frame.Method, frame.File = methods[frame.Method], texts[frame.File]
			next.Frames.Append(frame)
		}
		location.First, location.BuildID, location.Hint = first, texts[location.BuildID], texts[location.Hint]
		return s.appendLocation(location)
	})
	nodes := move(&m.nodes, func(id NodeID, moved []NodeID) NodeID {
		node := *old.Nodes.At(id)
		if !node.Parent.IsRoot() {
			node.Parent = moved[node.Parent]
		}
		node.Location = locations[node.Location]
		return s.appendNode(node)
	})
	stacks := move(&m.stacks, func(id StackID, _ []StackID) StackID {
		stack := old.Stacks.At(id)
		return appendIndexed(&next.Stacks, &s.stacks, StackEntry{nodes[stack.Node], stack.keyHash})
	})
	processes := move(&m.processes, func(id ProcessID, _ []ProcessID) ProcessID {
		p := *old.Processes.At(id)
		p.Name, p.Program, p.Cmdline, p.Hint = texts[p.Name], texts[p.Program], texts[p.Cmdline], texts[p.Hint]
		return s.appendProcess(p)
	})
	tasks := move(&m.tasks, func(id TaskID, _ []TaskID) TaskID {
		task := old.Tasks.At(id)
		return s.task(Task{processes[task.Process], task.TID, task.Labels.mapped(func(id TextID) TextID { return texts[id] })})
	})

	moved := func(row Row) Row {
		row.Task, row.Stack = tasks[row.Task], stacks[row.Stack]
		return row
	}
	for row := range old.Totals.All {
		addTotal(&next.Totals, &s.totals, moved(*row))
	}
	for row := range old.History.From(0) {
		next.History.Append(moved(*row))
	}
	return s
}

// move copies the marked entries in order, and returns their new ids by their old ones.
func move[ID ~uint32](marked *set[ID], copyEntry func(id ID, moved []ID) ID) []ID {
	moved := make([]ID, len(marked.words)*64)
	for id := range ID(len(moved)) {
		if marked.has(id) {
			moved[id] = copyEntry(id, moved)
		}
	}
	return moved
}
