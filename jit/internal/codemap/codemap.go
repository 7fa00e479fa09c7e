// Package codemap holds the code that a runtime has announced in a perf map or a jitdump, by address and time, and
// names addresses from it. A reader of such a file embeds a Map and feeds it; the Map does the rest of code.Source.
package codemap

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/jitsym"
	"github.com/proffs/proffs/jit/internal/regions"
)

// The limits, for each file.
const (
	maxBytes           = 256 << 20
	maxHistory         = 1 << 16 // replacements after which the oldest is forgotten
	maxLoads           = 1024    // recent changes listed
	maxProblems        = 8
	maxNames           = 1 << 14 // cached
	maxUnsampledAtExit = 10_000  // regions without samples that stay listed after Close
	// MaxSymbol is the longest name kept. Longer ones are cut.
	MaxSymbol = 4096
)

// Never is a time after every sample.
const Never code.Time = math.MaxInt64

// Code is what a runtime said about a region.
type Code struct {
	Symbol  string // as the runtime spells it; empty for addresses that the code has left
	Detail  *Detail
	sampled bool
}

// Detail is what only a jitdump gives. It is immutable.
type Detail struct {
	Lines []Line // by offset
	Table *code.UnwindTable
}

// Line is the source of the code from an offset up to the next Line's.
type Line struct {
	Offset uint32
	Number int32
	File   string
}

// Region is code, its addresses, and the bounds of the time at which it was loaded.
type Region = regions.Region[Code]

// Map is the code that one file has announced. Status, Code, Loads and Bytes are for any goroutine.
type Map struct {
	source      string
	unordered   *code.Name
	forgotten   *code.Name
	names       map[nameKey]cachedName
	finalBefore code.Time
	unreadFrom  code.Time
	bytes       atomic.Int64
	nameCount   atomic.Int64
	ambiguous   atomic.Int64

	// mu is held to change the fields below, and to read them from other goroutines. It is never held during I/O.
	mu     sync.Mutex           // guards the fields below
	index  *regions.Index[Code] // nil before Begin, and after Discard or Close
	status code.Status
	loads  []code.Load // oldest first; Method is still the runtime's symbol
	atExit []code.Region
}

// New returns an empty map for a kind of source. The hint goes with [ambiguous] samples, which the file's times cannot
// place before or after a reuse of their address.
func New(source, unorderedHint string) *Map {
	return &Map{
		source:     source,
		unordered:  code.Marked(code.Ambiguous, unorderedHint),
		forgotten:  code.Marked(code.Ambiguous, "generated code was replaced faster than its history could be kept"),
		unreadFrom: Never,
	}
}

// Begin makes the map ready for Add, once a file has been found. Repeating it changes nothing.
func (m *Map) Begin() {
	if m.index != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.index = regions.New[Code](regions.Limits{History: maxHistory, Bytes: maxBytes})
	m.names = map[nameKey]cachedName{}
	m.status.Source = m.source
}

// SetProgress says how far the file has been read. No record to come is expected to change the name of a sample before
// finalBefore; later names are provisional. From unreadFrom on, records that could not be read yet may have changed any
// name, so none is given.
func (m *Map) SetProgress(finalBefore, unreadFrom code.Time) {
	m.finalBefore, m.unreadFrom = min(finalBefore, unreadFrom), unreadFrom
}

// Add records a region. After an error, call Discard.
func (m *Map) Add(action code.Action, r *Region) error {
	r.Weight = int32(min(r.Value.bytes(), math.MaxInt32))
	m.mu.Lock()
	defer m.mu.Unlock()
	reused, err := m.index.Add(r)
	m.bytes.Store(int64(m.index.Bytes()))
	if r.Value.Symbol == "" {
		return err
	}
	m.status.Regions++
	if reused {
		m.status.Reused++
	}
	if len(m.loads) == 2*maxLoads {
		m.loads = slices.Delete(m.loads, 0, maxLoads)
	}
	region := code.Region{Address: r.Start, Size: r.End - r.Start, Method: r.Value.Symbol}
	m.loads = append(m.loads, code.Load{Time: r.Latest, Action: action, Region: region})
	return err
}

func (c Code) bytes() int {
	const detailBytes, lineBytes = 64, 24
	total := len(c.Symbol)
	if c.Detail == nil {
		return total
	}
	file := ""
	for _, line := range c.Detail.Lines {
		if total += lineBytes; line.File != file {
			total, file = total+len(line.File), line.File
		}
	}
	if c.Detail.Table != nil {
		total += len(c.Detail.Table.EHFrame)
	}
	return total + detailBytes
}

// HasExactly reports whether a region with these bounds and this symbol is already the newest at all of its addresses.
func (m *Map) HasExactly(start, end uint64, symbol string) bool {
	r := m.index.Newest(start)
	return r != nil && r.Start == start && r.End == end && r.Value.Symbol == symbol && m.index.Holds(r)
}

// StartingAt returns the code that began at an address at a time.
func (m *Map) StartingAt(addr uint64, t code.Time) (Code, bool) {
	r := m.index.Newest(addr)
	for r != nil && r.Latest > t {
		r, _ = r.Before(addr)
	}
	if r == nil || r.Start != addr || r.Value.Symbol == "" {
		return Code{}, false
	}
	return r.Value, true
}

// AddProblem records a problem for the status, once.
func (m *Map) AddProblem(problem error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if text := problem.Error(); len(m.status.Problems) < maxProblems && !slices.Contains(m.status.Problems, text) {
		m.status.Problems = append(m.status.Problems, text)
	}
}

// Discard drops all names for good, because the file cannot be used. The problem is listed first.
func (m *Map) Discard(problem error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.Problems = slices.Insert(m.status.Problems, 0, problem.Error())
	m.index, m.names, m.status.Source = nil, nil, ""
	m.bytes.Store(0)
	m.nameCount.Store(0)
}

// Close drops the index, and keeps a list of the code that was there.
func (m *Map) Close() {
	if m.index == nil {
		return
	}
	var kept []code.Region
	unsampled, bytes := 0, 0
	for v := range m.index.All() {
		announced := v.Region.Value
		if announced.Symbol == "" || !announced.sampled && unsampled == maxUnsampledAtExit {
			continue
		}
		if !announced.sampled {
			unsampled++
		}
		region := parsed(code.Region{Address: v.Start, Size: v.End - v.Start, Method: announced.Symbol})
		region.Method = strings.Clone(region.Method) // so as not to keep the whole symbol, with its script's path
		kept, bytes = append(kept, region), bytes+len(region.Method)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.index, m.names, m.atExit = nil, nil, slices.Clone(kept)
	m.nameCount.Store(0)
	const regionBytes, loadBytes = 40, 128
	m.bytes.Store(int64(bytes + regionBytes*len(kept) + loadBytes*len(m.loads)))
}

// parsed turns a region's Method from the runtime's symbol into the method and its tier.
func parsed(r code.Region) code.Region {
	symbol := jitsym.Parse(r.Method)
	r.Method, r.Tier = symbol.Method, symbol.Tier
	return r
}

// Status implements code.Source.
func (m *Map) Status() code.Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	status := m.status
	status.Problems, status.Ambiguous = slices.Clone(status.Problems), int(m.ambiguous.Load())
	return status
}

// Code implements code.Source. Of a region that another has covered in part, it lists what is left.
func (m *Map) Code() []code.Region {
	m.mu.Lock()
	if m.index == nil {
		defer m.mu.Unlock()
		return slices.Clone(m.atExit)
	}
	var list []code.Region
	for v := range m.index.All() {
		if symbol := v.Region.Value.Symbol; symbol != "" {
			list = append(list, code.Region{Address: v.Start, Size: v.End - v.Start, Method: symbol})
		}
	}
	m.mu.Unlock()
	for i := range list {
		list[i] = parsed(list[i])
	}
	return list
}

// Loads implements code.Source.
func (m *Map) Loads() []code.Load {
	m.mu.Lock()
	loads := slices.Clone(m.loads[max(0, len(m.loads)-maxLoads):])
	m.mu.Unlock()
	for i := range loads {
		loads[i].Region = parsed(loads[i].Region)
	}
	slices.SortStableFunc(loads, func(a, b code.Load) int { return cmp.Compare(a.Time, b.Time) })
	return loads
}

// Bytes implements code.Source.
func (m *Map) Bytes() int {
	const nameBytes = 224 // with its entry in names
	return m.Pinned() + nameBytes*int(m.nameCount.Load())
}

// Pinned implements code.Pinner: a file does not tell a second time when its lines came.
func (m *Map) Pinned() int { return int(m.bytes.Load()) }

// Trim implements code.Trimmer. It keeps the names that have been used since it last forgot any, if they fit.
func (m *Map) Trim(limit int, _ code.Time) (dropped []*code.Name) {
	held := m.Bytes() - m.Pinned()
	if held <= limit {
		return nil
	}
	room, kept := len(m.names)*limit/held, map[nameKey]cachedName{}
	for key, n := range m.names {
		if n.used && len(kept) < room {
			n.used = false
			kept[key] = n
		} else {
			dropped = append(dropped, n.name)
		}
	}
	m.names = kept
	m.nameCount.Store(int64(len(kept)))
	return dropped
}
