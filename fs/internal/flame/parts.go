package flame

import "slices"

const (
	maxThreadParts = 50_000
	partSlotBits   = 17 // over twice as many
)

// place is where some stacks end: in a node of the draft or, if it is negative, somewhere beyond one.
type place int32

func (p place) isBeyond() bool { return p < 0 }
func (p place) node() int32    { return int32(max(p, ^p)) }

// threadPart is a thread's samples that end in one place.
type threadPart struct {
	thread int32
	place
	weight
}

// partSums adds up samples by thread and place. It tells fewer calls apart each time that there are too many sums.
type partSums struct {
	*draft
	places        []place // by the stack's number
	nearest, kept []int32 // by node, itself or its nearest caller that is kept; and those that are. nil at first
	// slots is a hash table, in which a free slot has no weight. Every sample comes through it, and it misses the
	// CPU's cache once where a map would do so three times.
	slots []threadPart
	count int
	spare []threadPart
}

func newPartSums(d *draft) *partSums {
	s := &partSums{draft: d, places: make([]place, len(d.rowOf)), slots: make([]threadPart, 1<<partSlotBits)}
	for stack, row := range d.rowOf {
		s.places[stack] = place(d.rows[row].node)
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

// take removes the sums, and returns them in a slice that it reuses.
func (s *partSums) take() []threadPart {
	s.spare = slices.Grow(s.spare[:0], s.count)
	for i := range s.slots {
		if s.slots[i].weight != (weight{}) {
			s.spare = append(s.spare, s.slots[i])
		}
	}
	clear(s.slots)
	s.count = 0
	return s.spare
}

func (s *partSums) coarsen() {
	if s.nearest == nil {
		s.keepFirstCalls()
	} else {
		s.dropMostCalls()
	}
	move := func(p place) place {
		if kept := s.nearest[p.node()]; kept != p.node() {
			return ^place(kept)
		}
		return p
	}
	for i := range s.places {
		s.places[i] = move(s.places[i])
	}
	for _, part := range s.take() {
		part.place = move(part.place)
		s.add(part)
	}
}

func (s *partSums) keepFirstCalls() {
	firstDropped, _ := s.firstDropped(maxThreadParts)
	s.nearest = make([]int32, len(s.nodes))
	for node := int32(1); int(node) < len(s.nodes); node++ {
		if n := &s.nodes[node]; int(n.rank) < min(firstDropped, int(lastRank)) {
			s.nearest[node], s.kept = node, append(s.kept, node)
		} else {
			s.nearest[node] = s.nearest[n.parent]
		}
	}
}

// dropMostCalls leaves nearest right only for the nodes that places have.
func (s *partSums) dropMostCalls() {
	before := s.kept
	firstDropped, _ := s.firstDropped(len(before) / 3)
	s.kept = s.kept[:0]
	for _, node := range before {
		if n := &s.nodes[node]; int(n.rank) < firstDropped {
			s.kept = append(s.kept, node)
		} else {
			s.nearest[node] = s.nearest[n.parent]
		}
	}
}
