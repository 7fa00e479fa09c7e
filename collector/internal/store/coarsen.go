package store

// leaf is what remains of a stack that has been cut to its innermost method.
type leaf struct {
	innermost, physical MethodID
	function            FunctionRef // of the physical frame
	hint                TextID
	tier                Tier
	detail              Detail
}

func (s *shrinker) leafOf(stack StackID) leaf {
	l := s.Locations.At(s.Leaf(stack))
	if l.Detail == TierOnly {
		return s.otherLeaf(l.Tier)
	}
	physical := s.Frames.At(l.Physical())
	return leaf{s.Frames.At(l.First).Method, physical.Method, physical.Function, l.Hint, l.Tier, MethodOnly}
}

func (s *shrinker) otherLeaf(tier Tier) leaf {
	return leaf{s.otherMethod, s.otherMethod, NoFunction, s.none, tier, TierOnly}
}

// stackOf returns the stack "[other];method", or "[other]" for a leaf that has only its tier.
func (s *shrinker) stackOf(l leaf) StackID {
	if id, ok := s.leaves[l]; ok {
		return id
	}
	location := LocationEntry{BuildID: s.none, Hint: l.hint, Frames: 1, Tier: l.tier, Detail: l.detail}
	location.First = FrameID(s.Frames.Len())
	if l.physical != l.innermost {
		s.Frames.Append(FrameEntry{Method: l.innermost, File: s.none})
		location.Frames++
	}
	s.Frames.Append(FrameEntry{Method: l.physical, File: s.none, Function: l.function})
	root := OtherRoot
	if l.detail == TierOnly {
		root = WholeRoot
	}
	node := s.Nodes.Append(Node{root, s.Locations.Append(location)})
	s.leaves[l] = s.Stacks.Append(StackEntry{node, HashWord(uint64(node))})
	return s.leaves[l]
}

// cutToLeaf returns a change for regroup that keeps only the innermost method of each stack.
func (s *shrinker) cutToLeaf() func(*Task, *StackID) {
	cut := make([]StackID, s.Locations.Len()) // id+1
	return func(_ *Task, stack *StackID) {
		location := s.Leaf(*stack)
		if s.Locations.At(location).Tier == NoTier && s.Locations.At(location).Detail == Exact {
			return // a placeholder stack has no callers to lose
		}
		if cut[location] == 0 {
			cut[location] = s.stackOf(s.leafOf(*stack)) + 1
		}
		*stack = cut[location] - 1
	}
}

// withoutImage returns a leaf whose methods keep only their names.
func (s *shrinker) withoutImage(l leaf) leaf {
	strip := func(id MethodID) MethodID {
		name := s.Methods.At(id).Name
		if _, ok := s.imageless[name]; !ok {
			s.imageless[name] = s.Methods.Append(MethodEntry{s.other, name})
		}
		return s.imageless[name]
	}
	return leaf{strip(l.innermost), strip(l.physical), NoFunction, s.none, l.tier, MethodOnly}
}

// sampleCounts is the number of folded samples that each method, function, process and label value has.
type sampleCounts struct {
	methods, methodNames, processes, texts []uint64
	functions                              []uint64 // by FunctionRef
	total                                  uint64
}

func (s *shrinker) countSamples(tables ...*Table[TotalID, Row]) *sampleCounts {
	r := &sampleCounts{
		methods: make([]uint64, s.Methods.Len()), processes: make([]uint64, s.Processes.Len()), texts: make([]uint64, s.Texts.Len()),
		methodNames: make([]uint64, s.Texts.Len()), functions: make([]uint64, s.Functions.Len()+1),
	}
	for _, rows := range tables {
		for row := range rows.All {
			task, count := s.Tasks.At(row.Task), row.Count()
			l := s.leafOf(row.Stack)
			r.methods[l.innermost] += count
			r.functions[l.function] += count
			r.processes[task.Process] += count
			for _, id := range task.Labels {
				r.texts[id] += count
			}
			r.total += count
		}
	}
	for id, count := range r.methods {
		r.methodNames[s.Methods.At(MethodID(id)).Name] += count
	}
	return r
}

// rareToOther returns a change for regroup that turns into [other] whatever has fewer than minSamples samples. A process
// keeps its owner, so that each user's samples stay theirs, and stays as it is if rows that are kept refer to it.
// A method that is rare in each image but common in all, as in a program that is built again and again, keeps its name.
func (s *shrinker) rareToOther(r *sampleCounts, minSamples uint64, kept *marks) func(*Task, *StackID) {
	const favourLiving = 16 // a live process counts this many times, since people look it up by PID
	const favourNames = 4   // a function needs this many times the samples to keep its offset, since names matter more
	mergeRare := s.merger(func(id ProcessID, p *ProcessEntry) (group, bool) {
		samples := r.processes[id]
		if p.Merged == 0 && p.End == 0 {
			samples *= favourLiving
		}
		return group{s.other, s.none, p.UID, p.Private}, samples < minSamples && !kept.processes.has(id) && p.Key != outsideProcess
	})
	return func(task *Task, stack *StackID) {
		mergeRare(task, stack)
		for l, id := range task.Labels {
			if r.texts[id] < minSamples {
				task.Labels[l] = s.other
			}
		}
		if l := s.leafOf(*stack); r.methods[l.innermost] < minSamples && l.tier != NoTier {
			if r.methodNames[s.Methods.At(l.innermost).Name] < minSamples {
				*stack = s.stackOf(s.otherLeaf(l.tier))
			} else {
				*stack = s.stackOf(s.withoutImage(l))
			}
		} else if l.function != NoFunction && r.functions[l.function]/favourNames < minSamples {
			l.function = NoFunction
			*stack = s.stackOf(l)
		}
	}
}
