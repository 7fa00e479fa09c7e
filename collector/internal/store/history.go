package store

import (
	"iter"
	"slices"
	"unsafe"
)

const (
	chunkLen = 1024
	rowBytes = int(unsafe.Sizeof(Row{}))
)

// History is the log of recent rows, in the order of their arrival.
type History struct {
	Chunks []Chunk
	len    int
}

// Chunk is a run of rows. A row that a snapshot can see is never overwritten.
type Chunk struct {
	Rows             []Row
	Earliest, Latest Time // bounds on the rows' times
}

// Len returns the number of rows.
func (h *History) Len() int { return h.len }

// Samples adds up the rows' counts.
func (h *History) Samples() (samples uint64) {
	for row := range h.From(0) {
		samples += row.Count()
	}
	return samples
}

// Append adds a row.
func (h *History) Append(row Row) {
	if n := len(h.Chunks); n == 0 || len(h.Chunks[n-1].Rows) == cap(h.Chunks[n-1].Rows) {
		h.Chunks = append(h.Chunks, Chunk{make([]Row, 0, chunkLen), row.Time, row.Time})
	}
	chunk := &h.Chunks[len(h.Chunks)-1]
	chunk.Rows = append(chunk.Rows, row)
	chunk.Earliest, chunk.Latest = min(chunk.Earliest, row.Time), max(chunk.Latest, row.Time)
	h.len++
}

// At returns a row of a history that has only been appended to.
func (h *History) At(i int) *Row { return &h.Chunks[i/chunkLen].Rows[i%chunkLen] }

func (h *History) oldest() *Row { return &h.Chunks[0].Rows[0] }

func (h *History) dropOldest() {
	h.len--
	if h.Chunks[0].Rows = h.Chunks[0].Rows[1:]; len(h.Chunks[0].Rows) == 0 {
		h.Chunks[0] = Chunk{}
		h.Chunks = h.Chunks[1:]
	}
}

// From yields the rows after the first skip.
func (h *History) From(skip int) iter.Seq[*Row] {
	return func(yield func(*Row) bool) {
		skip := skip
		for _, chunk := range h.Chunks {
			for i := skip; i < len(chunk.Rows); i++ {
				if !yield(&chunk.Rows[i]) {
					return
				}
			}
			skip = max(0, skip-len(chunk.Rows))
		}
	}
}

// Between returns the rows from one position up to another, which it shares.
func (h *History) Between(from, to int) History {
	part := History{len: to - from}
	for _, chunk := range h.Chunks {
		rows := len(chunk.Rows)
		if start, end := max(from, 0), min(to, rows); start < end {
			chunk.Rows = slices.Clip(chunk.Rows[start:end])
			part.Chunks = append(part.Chunks, chunk)
		}
		from, to = from-rows, to-rows
	}
	return part
}

func (h *History) bytes() int {
	return len(h.Chunks) * (chunkLen*rowBytes + int(unsafe.Sizeof(Chunk{})))
}

func (h *History) share() History {
	chunks := slices.Clone(h.Chunks)
	if last := len(chunks) - 1; last >= 0 {
		chunks[last].Rows = slices.Clip(chunks[last].Rows) // the free end of the chunk stays with h
	}
	return History{chunks, h.len}
}
