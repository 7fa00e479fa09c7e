package tables

import (
	"sync"

	"github.com/proffs/proffs/resolve/internal/gotab"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

// Unnamed returns the bounds of a function that has no symbol, from the unwind table. They are zero if that lacks it too.
func (t *Tables) Unnamed(address uint64) (function symtab.Symbol) {
	if t.Unwind != nil {
		function.Start, function.Size, _ = t.Unwind.Bounds(address)
	}
	return function
}

func goFunctionInfo(function gotab.Func) *sites.FunctionInfo {
	info := &sites.FunctionInfo{Offset: function.Start, Declarations: make([]sites.Declaration, len(function.Frames))}
	for i, f := range function.Frames {
		info.Declarations[i].StartLine = f.StartLine
		if f.SymbolName != f.Function {
			info.Declarations[i].Symbol = f.SymbolName
		}
	}
	return info
}

// functionCache lets the sites of a function share its description, so that its signature is demangled once.
// A nil one keeps nothing.
type functionCache struct {
	mu    sync.Mutex // guards the rest
	known map[functionKey]*sites.FunctionInfo
	bytes int
}

type functionKey struct {
	start uint64
	named bool
}

// describe returns nil for the zero Symbol.
func (c *functionCache) describe(function symtab.Symbol) *sites.FunctionInfo {
	if function.Start == 0 {
		return nil
	}
	if c == nil {
		return newFunctionInfo(function)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := functionKey{function.Start, function.Name != ""}
	if c.known[key] == nil {
		const entryBytes = 96
		if c.known == nil {
			c.known = map[functionKey]*sites.FunctionInfo{}
		}
		c.known[key] = newFunctionInfo(function)
		c.bytes += entryBytes + len(c.known[key].Signature)
	}
	return c.known[key]
}

func newFunctionInfo(function symtab.Symbol) *sites.FunctionInfo {
	info := &sites.FunctionInfo{Offset: function.Start}
	if signature := function.Signature(); signature != function.Name {
		info.Signature = signature
	}
	return info
}

func (c *functionCache) size() int {
	if c == nil {
		return 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes
}
