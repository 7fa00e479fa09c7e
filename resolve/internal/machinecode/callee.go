package machinecode

import (
	"cmp"
	"slices"
	"sort"
)

// A Callee is the code that a call can lead to with no further call: its function, and those that it jumps to.
// It is immutable.
type Callee struct {
	spans   []span   // by address
	imports []string // the functions of the PLT stubs that it comes to
	calls   []uint64
	open    bool
}

type span struct{ start, end uint64 }

// ThroughPointer is the callee of an indirect call.
var ThroughPointer = &Callee{open: true}

// Open reports whether the callee may go on to code that cannot be seen: through a pointer or a PLT stub.
func (c *Callee) Open() bool { return c.open }

// Reaches reports whether the instruction at an address of the same image is the callee's.
func (c *Callee) Reaches(address uint64) bool {
	i := sort.Search(len(c.spans), func(i int) bool { return c.spans[i].end > address })
	return i < len(c.spans) && c.spans[i].start <= address
}

// Imports reports whether the callee comes to the PLT stub of a function.
func (c *Callee) Imports(name string) bool { return slices.Contains(c.imports, name) }

// Calls returns the return addresses of the calls that it makes.
func (c *Callee) Calls() []uint64 { return c.calls }

// Bytes estimates the memory held.
func (c *Callee) Bytes() int {
	const fixedBytes, itemBytes = 96, 16
	return fixedBytes + itemBytes*(len(c.spans)+len(c.imports)) + 8*len(c.calls)
}

// Flow is where one instruction leads.
type Flow struct {
	Size     uint64
	Next     []uint64 // without the target of a call
	Call     bool
	Indirect bool // it jumps through a pointer
}

// Trace finds the callee that starts at entry. If flow returns false, it has run out of its budget.
func Trace(image Image, entry uint64, flow func(pc uint64) (Flow, bool)) *Callee {
	const maxInstructions = 16 << 10
	c, seen := &Callee{}, map[uint64]bool{}
	var spans []span
	for ready := []uint64{entry}; len(ready) > 0; {
		pc := ready[len(ready)-1]
		if ready = ready[:len(ready)-1]; seen[pc] {
			continue
		}
		seen[pc] = true
		in, ok := flow(pc)
		if !ok || len(seen) > maxInstructions {
			c.open = true
			break
		}
		spans, ready = append(spans, span{pc, pc + in.Size}), append(ready, in.Next...)
		if in.Call {
			c.calls = append(c.calls, pc+in.Size)
		} else if in.Indirect {
			c.open = true
			if f, ok := image.Function(pc); ok { // the cases of a switch, or the rest of a stub
				if spans = append(spans, span{f.Start, f.Start + f.Size}); f.Stub {
					c.imports = append(c.imports, f.Name)
				}
			}
		}
	}
	if f, ok := image.Function(entry); ok { // with the landing pads of its exceptions
		spans = append(spans, span{f.Start, f.Start + f.Size})
	}
	slices.SortFunc(spans, func(x, y span) int { return cmp.Compare(x.start, y.start) })
	for _, s := range spans {
		if last := len(c.spans) - 1; last >= 0 && s.start <= c.spans[last].end {
			c.spans[last].end = max(c.spans[last].end, s.end)
		} else {
			c.spans = append(c.spans, s)
		}
	}
	return c
}
