package flame

const (
	maxThreadParts = 50_000
	partSlotBits   = 17 // over twice as many
)

// place is where some stacks end: in a call or, if it is negative, somewhere beyond one.
type place int32

func (p place) isBeyond() bool { return p < 0 }
func (p place) call() int32    { return int32(max(p, ^p)) }

// threadPart is a thread's samples that end in one place.
type threadPart struct {
	thread int32
	place
	weight
}

// partSums adds up samples by thread and place. It tells fewer calls apart each time that there are too many sums.
type partSums struct {
	*profile
	places        [][]place // by side and stack
	nearest, kept []int32   // as from nearestKept, but nearest is right only for the calls that places have; nil at first
	// slots is a hash table, in which a free slot has no weight. Every sample comes through it, and it misses the
	// CPU's cache once where a map would do so three times.
	slots []threadPart
	count int
	spare []threadPart
}

func newPartSums(p *profile) *partSums {
	s := &partSums{profile: p, places: make([][]place, len(p.Stacks)), slots: make([]threadPart, 1<<partSlotBits)}
	for side, stacks := range p.Stacks {
		s.places[side] = make([]place, len(stacks))
		for i, stack := range stacks {
			s.places[side][i] = place(stack.Call)
		}
	}
	return s
}

func (s *partSums) add(part threadPart) {
	const golden = 0x9e3779b97f4a7c15
	hash := (uint64(part.thread)<<32 | uint64(uint32(part.place))) * golden
	for i := (hash ^ hash>>32) * golden >> (64 - partSlotBits); part.weight != (weight{}); i = (i + 1) % (1 << partSlotBits) {
		if slot := &s.slots[i]; slot.weight == (weight{}) {
			*slot = part
			s.count++
			return
		} else if slot.thread == part.thread && slot.place == part.place {
			slot.add(part.weight)
			return
		}
	}
}

// take moves the sums to the end of parts.
func (s *partSums) take(parts []threadPart) []threadPart {
	for i := range s.slots {
		if s.slots[i].weight != (weight{}) {
			parts = append(parts, s.slots[i])
		}
	}
	clear(s.slots)
	s.count = 0
	return parts
}

func (s *partSums) coarsen() {
	if s.nearest == nil {
		s.nearest, s.kept = s.nearestKept(maxThreadParts)
	} else {
		s.dropMostCalls()
	}
	move := func(p place) place {
		if kept := s.nearest[p.call()]; kept != p.call() {
			return ^place(kept)
		}
		return p
	}
	for _, places := range s.places {
		for i := range places {
			places[i] = move(places[i])
		}
	}
	s.spare = s.take(s.spare[:0])
	for _, part := range s.spare {
		part.place = move(part.place)
		s.add(part)
	}
}

func (s *partSums) dropMostCalls() {
	before, firstDropped := s.kept, s.firstDropped(len(s.kept)/3)
	s.kept = s.kept[:0]
	for _, call := range before {
		if int(s.ranks[call]) < firstDropped {
			s.kept = append(s.kept, call)
		} else {
			s.nearest[call] = s.nearest[s.Calls[call].Caller]
		}
	}
}
