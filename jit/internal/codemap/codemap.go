// Package codemap keeps what a runtime has announced in a file, and names addresses from it. A reader of such a file
// embeds a Catalog and feeds it; the Catalog does the rest of code.Source.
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
	maxBytes      = 256 << 20
	maxHistory    = 1 << 16 // replacements after which the oldest is forgotten
	maxLoads      = 1024    // recent changes listed
	maxProblems   = 8
	maxNames      = 1 << 14 // cached
	maxIdleAtExit = 10_000  // regions without samples that stay listed after Close
	// MaxSymbol is the longest name kept. Longer ones are cut.
	MaxSymbol = 4096
)

// Never is after every sample.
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

// Region is code, its addresses, and the times between which it came.
type Region = regions.Region[Code]

// Map is the code that one file has announced. Status, Code, Loads and Bytes are for any goroutine.
type Map struct {
	source    string
	unordered *code.Name
	forgotten *code.Name
	names     map[nameKey]named
	settled   code.Time
	trusted   code.Time
	bytes     atomic.Int64
	ambiguous atomic.Int64

	// mu is held to change the fields below, and to read them from other goroutines. It is never held during I/O.
	mu     sync.Mutex
	index  *regions.Index[Code] // nil before Begin, and after Abandon or Close
	status code.Status
	loads  []code.Load // oldest first; Method is still the runtime's symbol
	atExit []code.Region
}

// New returns an empty catalog for a kind of source. The hint goes with samples that its times cannot order.
func New(source, unorderedHint string) *Map {
	return &Map{
		source:    source,
		unordered: code.Marked(code.Ambiguous, unorderedHint),
		forgotten: code.Marked(code.Ambiguous, "generated code was replaced faster than its history could be kept"),
		trusted:   Never,
	}
}

// Begin says that a file has been found. Repeating it changes nothing.
func (c *Map) Begin() {
	if c.index != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.index = regions.New[Code](regions.Limits{History: maxHistory, Bytes: maxBytes})
	c.names = map[nameKey]named{}
	c.status.Source = c.source
}

// Settle says how far the file has been read. No record to come is expected to change a name before settled. From
// trusted on, records that could not be read yet may have changed any name, so none is given.
func (c *Map) Settle(settled, trusted code.Time) {
	c.settled, c.trusted = min(settled, trusted), trusted
}

// Add takes a region. After an error, call Abandon.
func (c *Map) Add(action code.Action, r *Region) error {
	r.Weight = int32(min(r.Value.bytes(), math.MaxInt32))
	c.mu.Lock()
	defer c.mu.Unlock()
	reused, err := c.index.Add(r)
	c.bytes.Store(int64(c.index.Bytes()))
	if r.Value.Symbol == "" {
		return err
	}
	c.status.Regions++
	if reused {
		c.status.Reused++
	}
	if len(c.loads) == 2*maxLoads {
		c.loads = slices.Delete(c.loads, 0, maxLoads)
	}
	region := code.Region{Address: r.Start, Size: r.End - r.Start, Method: r.Value.Symbol}
	c.loads = append(c.loads, code.Load{Time: r.Latest, Action: action, Region: region})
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

// Holds reports whether this very code is already all that is at its addresses.
func (c *Map) Holds(start, end uint64, symbol string) bool {
	r := c.index.Newest(start)
	return r != nil && r.Start == start && r.End == end && r.Value.Symbol == symbol && c.index.Holds(r)
}

// StartingAt returns the code that began at an address at a time.
func (c *Map) StartingAt(addr uint64, t code.Time) (Code, bool) {
	r := c.index.Newest(addr)
	for r != nil && r.Latest > t {
		r, _ = r.Before(addr)
	}
	if r == nil || r.Start != addr || r.Value.Symbol == "" {
		return Code{}, false
	}
	return r.Value, true
}

// Complain records a problem for the status, once.
func (c *Map) Complain(problem error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if text := problem.Error(); len(c.status.Problems) < maxProblems && !slices.Contains(c.status.Problems, text) {
		c.status.Problems = append(c.status.Problems, text)
	}
}

// Abandon drops all names for good. The problem goes before any others.
func (c *Map) Abandon(problem error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status.Problems = slices.Insert(c.status.Problems, 0, problem.Error())
	c.index, c.names, c.status.Source = nil, nil, ""
	c.bytes.Store(0)
}

// Close drops the index, and keeps a list of the code that was there.
func (c *Map) Close() {
	if c.index == nil {
		return
	}
	var kept []code.Region
	idle, bytes := 0, 0
	for v := range c.index.All() {
		held := v.Region.Value
		if held.Symbol == "" || !held.sampled && idle == maxIdleAtExit {
			continue
		}
		if !held.sampled {
			idle++
		}
		region := cleaned(code.Region{Address: v.Start, Size: v.End - v.Start, Method: held.Symbol})
		region.Method = strings.Clone(region.Method) // lets go of the script's path
		kept, bytes = append(kept, region), bytes+len(region.Method)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.index, c.names, c.atExit = nil, nil, slices.Clone(kept)
	const regionBytes, loadBytes = 40, 128
	c.bytes.Store(int64(bytes + regionBytes*len(kept) + loadBytes*len(c.loads)))
}

// cleaned turns a region's Method from the runtime's symbol into the method and its tier.
func cleaned(r code.Region) code.Region {
	symbol := jitsym.Parse(r.Method)
	r.Method, r.Tier = symbol.Method, symbol.Tier
	return r
}

// Status implements code.Source.
func (c *Map) Status() code.Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	status := c.status
	status.Problems, status.Ambiguous = slices.Clone(status.Problems), int(c.ambiguous.Load())
	return status
}

// Code implements code.Source. Of a region that another has covered in part, it lists what is left.
func (c *Map) Code() []code.Region {
	c.mu.Lock()
	if c.index == nil {
		defer c.mu.Unlock()
		return slices.Clone(c.atExit)
	}
	var list []code.Region
	for v := range c.index.All() {
		if symbol := v.Region.Value.Symbol; symbol != "" {
			list = append(list, code.Region{Address: v.Start, Size: v.End - v.Start, Method: symbol})
		}
	}
	c.mu.Unlock()
	for i := range list {
		list[i] = cleaned(list[i])
	}
	return list
}

// Loads implements code.Source.
func (c *Map) Loads() []code.Load {
	c.mu.Lock()
	loads := slices.Clone(c.loads[max(0, len(c.loads)-maxLoads):])
	c.mu.Unlock()
	for i := range loads {
		loads[i].Region = cleaned(loads[i].Region)
	}
	slices.SortStableFunc(loads, func(a, b code.Load) int { return cmp.Compare(a.Time, b.Time) })
	return loads
}

// Bytes implements code.Source.
func (c *Map) Bytes() int {
	return int(c.bytes.Load())
}
