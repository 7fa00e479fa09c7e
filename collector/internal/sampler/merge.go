package sampler

// Merger reads many streams as one, in time order. The zero value is ready.
type Merger struct {
	heap []head // the streams with a record due, earliest first
}

type head struct {
	stream Stream
	time   Time // of its oldest record
}

// Drain passes every record stamped up to until to apply, earliest first, and leaves later ones in their streams.
func (m *Merger) Drain(streams []Stream, until Time, apply func(Stream, Time)) {
	m.heap = m.heap[:0]
	for _, stream := range streams {
		if at, ok := stream.Poll(); ok && at <= until {
			m.heap = append(m.heap, head{stream, at})
		}
	}
	defer clear(m.heap) // so that a closed sampler can be collected
	for i := len(m.heap)/2 - 1; i >= 0; i-- {
		m.siftDown(i)
	}
	for len(m.heap) > 0 {
		first := &m.heap[0]
		apply(first.stream, first.time)
		if at, ok := first.stream.Next(); ok && at <= until {
			first.time = at
		} else {
			*first = m.heap[len(m.heap)-1]
			m.heap = m.heap[:len(m.heap)-1]
		}
		m.siftDown(0)
	}
}

// siftDown restores the heap below i. container/heap would allocate for each element it returns.
func (m *Merger) siftDown(i int) {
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
