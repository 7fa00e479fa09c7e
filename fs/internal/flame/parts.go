package flame

import (
	"iter"

	"github.com/proffs/proffs/collector/view"
)

const (
	maxThreadParts = 50_000 // so that a position fits in a slot
	partSlotBits   = 17     // over twice as many
)

// place is where some stacks end: in a node of the draft or, if it is negative, somewhere beyond one.
type place int32

func (p place) isBeyond() bool { return p < 0 }
func (p place) node() int32    { return int32(max(p, ^p)) }

// threadPart is a thread's samples that end in one place.
type threadPart struct {
	partKey
	weight
}

type partKey struct {
	thread int32
	place
}

func (k partKey) firstSlot() uint64 {
	const golden = 0x9e3779b97f4a7c15
	hash := (uint64(k.thread)<<32 | uint64(uint32(k.place))) * golden
	return (hash ^ hash>>32) * golden >> (64 - partSlotBits)
}

// partSums adds up samples by thread and place. It tells fewer calls apart each time that there are too many sums.
type partSums struct {
	*draft
	places        []place // by the stack's number
	nearest, kept []int32 // by node, itself or its nearest caller that is kept; and those that are. nil at first
	parts         []threadPart
	// slots is a hash table of positions in parts, plus one. Every sample comes through it, and it stays in the CPU's cache
	// where a map would not.
	slots *[1 << partSlotBits]uint16
}

func newPartSums(d *draft, mostParts int) *partSums {
	s := &partSums{draft: d, places: make([]place, len(d.rowOf)), parts: make([]threadPart, 0, mostParts+1), slots: new([1 << partSlotBits]uint16)}
	for stack, row := range d.rowOf {
		s.places[stack] = place(d.rows[row].node)
	}
	return s
}

// addSamples takes many samples through each step, so that its cache misses overlap.
func (s *partSums) addSamples(side int, samples iter.Seq[view.TaskStack], threadOf []int32) {
	const batchSamples = 256
	var (
		batch = make([]view.TaskStack, 0, batchSamples)
		keys  [batchSamples]partKey
		found [batchSamples]uint16 // in parts, plus one; 0 if its first slot has another, or none
	)
	lookUp := func() {
		for i := range batch {
			keys[i] = partKey{threadOf[batch[i].Task], s.places[batch[i].Stack]}
		}
		for i := range batch {
			found[i] = s.slots[keys[i].firstSlot()]
		}
		for i, at := range found[:len(batch)] {
			if at != 0 && s.parts[at-1].partKey != keys[i] {
				found[i] = 0
			}
		}
	}
	flush := func() {
		lookUp()
		for i := range batch {
			w := weightOf(side, batch[i].Weight)
			if found[i] != 0 {
				s.parts[found[i]-1].add(w)
				continue
			}
			for s.add(threadPart{keys[i], w}); len(s.parts) > maxThreadParts; lookUp() {
				s.coarsen()
			}
		}
		batch = batch[:0]
	}
	for some := range samples {
		if batch = append(batch, some); len(batch) == batchSamples {
			flush()
		}
	}
	flush()
}

func (s *partSums) add(part threadPart) {
	for i := part.firstSlot(); part.weight != (weight{}); i = (i + 1) % (1 << partSlotBits) {
		if s.slots[i] == 0 {
			s.parts = append(s.parts, part)
			s.slots[i] = uint16(len(s.parts))
			return
		} else if sum := &s.parts[s.slots[i]-1]; sum.partKey == part.partKey {
			sum.add(part.weight)
			return
		}
	}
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
	before := s.parts
	s.parts = s.parts[:0]
	clear(s.slots[:])
	for _, part := range before {
		part.place = move(part.place)
		s.add(part)
	}
}

func (s *partSums) keepFirstCalls() {
	firstDropped, _ := s.firstDropped(maxThreadParts)
	s.nearest = make([]int32, len(s.nodes))
	for node := int32(1); int(node) < len(s.nodes); node++ {
		if n := &s.nodes[node]; s.rankOfNode(node) < min(firstDropped, int(lastRank)) {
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
		if n := &s.nodes[node]; s.rankOfNode(node) < firstDropped {
			s.kept = append(s.kept, node)
		} else {
			s.nearest[node] = s.nearest[n.parent]
		}
	}
}
