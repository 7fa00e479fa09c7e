package tables

import (
	"cmp"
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

// functionCache lets the sites of a function share its frame and description, so that its signature is demangled once.
// A nil one keeps nothing.
type functionCache struct {
	mu    sync.Mutex           // guards the rest
	known map[uint64]*function // by start
	bytes int
}

type function struct {
	frames [1]sites.Frame
	info   sites.FunctionInfo
}

// describe gives no description for a symbol at 0, such as the zero Symbol.
func (c *functionCache) describe(symbol symtab.Symbol) ([]sites.Frame, *sites.FunctionInfo) {
	if c == nil || symbol.Start == 0 {
		return newFunction(symbol).parts()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.known[symbol.Start]
	if f == nil || f.frames[0].Method != cmp.Or(symbol.Name, sites.Unknown) { // two functions may have one start
		const entryBytes = 128
		if c.known == nil {
			c.known = map[uint64]*function{}
		}
		f = newFunction(symbol)
		c.known[symbol.Start] = f
		c.bytes += entryBytes + len(f.info.Signature)
	}
	return f.parts()
}

func newFunction(symbol symtab.Symbol) *function {
	f := &function{[1]sites.Frame{{Method: cmp.Or(symbol.Name, sites.Unknown)}}, sites.FunctionInfo{Offset: symbol.Start}}
	if signature := symbol.Signature(); signature != symbol.Name {
		f.info.Signature = signature
	}
	return f
}

func (f *function) parts() ([]sites.Frame, *sites.FunctionInfo) {
	if f.info.Offset == 0 {
		return f.frames[:], nil
	}
	return f.frames[:], &f.info
}

func (c *functionCache) forget() {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.known, c.bytes = nil, 0
	}
}

func (c *functionCache) size() int {
	if c == nil {
		return 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes
}
