package memory

import (
	"os"
	"slices"
	"sort"

	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/procs"
)

// reducer is what mappings needs of an ingest.Sink.
type reducer interface {
	Reduced(p *procs.Process, id ingest.BlockID, part float64)
}

// mappings follows the sampled results of mmap, which can be given back in any pieces.
type mappings struct {
	sink      reducer
	byProcess map[*procs.Process][]piece // in the order of their addresses
	lastID    ingest.BlockID
}

type mapping struct {
	id    ingest.BlockID
	born  perf.Time
	bytes uint64 // that are left
}

// piece is a range that is left of a mapping.
type piece struct {
	start, end uint64
	of         *mapping
}

// firstMappingID is beyond the ids that BPF gives to blocks.
const firstMappingID = 1 << 63

func newMappings(sink reducer) mappings {
	return mappings{sink: sink, byProcess: map[*procs.Process][]piece{}, lastID: firstMappingID}
}

func wholePages(bytes uint64) uint64 {
	page := uint64(os.Getpagesize())
	return (bytes + page - 1) &^ (page - 1)
}

func (m *mappings) add(p *procs.Process, at perf.Time, address, bytes uint64) ingest.BlockID {
	m.unmap(p, at, address, bytes) // what was there went by a way that has no probe
	m.lastID++
	bytes = wholePages(bytes)
	pieces := m.byProcess[p]
	m.byProcess[p] = slices.Insert(pieces, firstPast(pieces, address), piece{address, address + bytes, &mapping{m.lastID, at, bytes}})
	return m.lastID
}

// firstPast returns the index of the first piece that ends after an address.
func firstPast(pieces []piece, address uint64) int {
	return sort.Search(len(pieces), func(i int) bool { return pieces[i].end > address })
}

func (m *mappings) unmap(p *procs.Process, at perf.Time, address, bytes uint64) {
	pieces, end := m.byProcess[p], address+wholePages(bytes)
	first := firstPast(pieces, address)
	last, left := first, make([]piece, 0, 2)
	for ; last < len(pieces) && pieces[last].start < end; last++ {
		old := pieces[last]
		if old.of.born > at { // the record has come late
			left = append(left, old)
			continue
		}
		if old.start < address {
			left = append(left, piece{old.start, address, old.of})
		}
		if old.end > end {
			left = append(left, piece{end, old.end, old.of})
		}
		m.shrink(p, old.of, min(old.end, end)-max(old.start, address))
	}
	if last > first {
		m.byProcess[p] = slices.Replace(pieces, first, last, left...)
	}
}

func (m *mappings) shrink(p *procs.Process, of *mapping, by uint64) {
	m.sink.Reduced(p, of.id, float64(of.bytes-by)/float64(of.bytes))
	of.bytes -= by
}

// tidy forgets the processes that have ended. It also ends every mapping that an munmap with no record may have.
func (m *mappings) tidy(lostUnmap perf.Time) {
	for p, pieces := range m.byProcess {
		if lostUnmap != 0 {
			m.byProcess[p] = slices.DeleteFunc(pieces, func(old piece) bool {
				if old.of.born <= lostUnmap {
					m.shrink(p, old.of, old.end-old.start)
				}
				return old.of.born <= lostUnmap
			})
		}
		if p.End != 0 {
			delete(m.byProcess, p)
		}
	}
}
