package perf

// Merger reads many rings as one, in time order. Each ring has a tag that comes back with its records.
type Merger[Tag comparable] struct {
	inputs []input[Tag]
	heap   []input[Tag] // those with a record due, earliest first
}

type input[Tag comparable] struct {
	ring *Ring
	tag  Tag
	time Time // of the ring's next record
}

// Add starts reading rings.
func (m *Merger[Tag]) Add(tag Tag, rings []*Ring) {
	for _, ring := range rings {
		m.inputs = append(m.inputs, input[Tag]{ring: ring, tag: tag})
	}
}

// Remove stops reading the rings that have the tag.
func (m *Merger[Tag]) Remove(tag Tag) {
	var kept []input[Tag]
	for _, in := range m.inputs {
		if in.tag != tag {
			kept = append(kept, in)
		}
	}
	m.inputs, m.heap = kept, nil
}

// Drain passes every record stamped up to until to apply, earliest first, and leaves later ones in their rings.
func (m *Merger[Tag]) Drain(until Time, apply func(Tag, Record)) {
	m.heap = m.heap[:0]
	for _, in := range m.inputs {
		in.ring.loadHead()
		if record := in.ring.peek(); record != nil && record.Time() <= until {
			in.time = record.Time()
			m.heap = append(m.heap, in)
		}
	}
	for i := len(m.heap)/2 - 1; i >= 0; i-- {
		m.sink(i)
	}
	for len(m.heap) > 0 {
		first := &m.heap[0]
		apply(first.tag, first.ring.peek())
		first.ring.consume()
		first.ring.release()
		if record := first.ring.peek(); record != nil && record.Time() <= until {
			first.time = record.Time()
		} else {
			*first = m.heap[len(m.heap)-1]
			m.heap = m.heap[:len(m.heap)-1]
		}
		m.sink(0)
	}
}

// sink restores the heap below i. container/heap would allocate for each element it returns.
func (m *Merger[Tag]) sink(i int) {
	for {
		earliest := i
		for child := 2*i + 1; child <= 2*i+2 && child < len(m.heap); child++ {
			if m.heap[child].time < m.heap[earliest].time {
				earliest = child
			}
		}
		if earliest == i {
			return
		}
		m.heap[i], m.heap[earliest] = m.heap[earliest], m.heap[i]
		i = earliest
	}
}
