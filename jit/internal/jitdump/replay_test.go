package jitdump

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/codemap"
)

func encode(k kind, timestamp uint64, tail string, words ...uint64) []byte {
	b := order.AppendUint32(order.AppendUint32(nil, uint32(k)), uint32(prefixSize+8*len(words)+len(tail)))
	for _, word := range append([]uint64{timestamp}, words...) {
		b = order.AppendUint64(b, word)
	}
	return append(b, tail...)
}

// Any bytes give disjoint regions that can all be looked up, or an error.
func FuzzReplay(f *testing.F) {
	for _, symbol := range []string{"toy", "JS:*f a.c:1:1", "py::f:q.py"} {
		f.Add(bytes.Join([][]byte{
			encode(kindDebugInfo, 1, "a.c\x00", 0x100, 1, 0x140, 7),
			encode(kindUnwindingInfo, 1, "framehdr", 8, 3, 8),
			encode(kindLoad, 5, symbol+"\x00code", 0, 0x100, 0x100, 0x80, 0),
			encode(kindMove, 9, "", 0, 0x120, 0x100, 0x120, 0x80, 0),
			encode(kindLoad, 2, "older\x00", 0, 0x110, 0x110, 8, 0),
			encode(kindClose, 10, ""),
		}, nil))
	}
	f.Add(append(order.AppendUint64(order.AppendUint64(nil, 1<<32|magic), headerSize), make([]byte, 24)...))
	f.Fuzz(func(t *testing.T, dump []byte) {
		if len(dump) >= headerSize {
			if h, err := parseHeader((*[headerSize]byte)(dump)); err == nil && h.size < headerSize {
				t.Fatalf("header %+v", h)
			}
		}
		const seen = 1000
		c := codemap.New("jitdump", unorderedHint)
		c.Begin()
		p, r := replay{regions: c}, reader{file: bytes.NewReader(dump), size: int64(len(dump))}
		if _, err := p.run(&r, seen, time.Now().Add(time.Minute)); err != nil && !errors.Is(err, errCorrupt) {
			return
		}
		var end uint64
		for _, region := range c.Code() {
			step, ok := c.Step(&code.Cursor{Time: seen, PC: region.Address, Exact: true})
			if !ok || step.Name.Frames[0].Method != region.Method || region.Address < end || region.Size == 0 {
				t.Fatalf("%+v, after code that ends at %#x, is looked up as %+v", region, end, step.Name)
			}
			if spans := c.Names(region.Address, 0, seen); spans[0].From != 0 || spans[len(spans)-1].Name != step.Name {
				t.Fatalf("%+v has the history %+v", region, spans)
			}
			end = region.Address + region.Size
		}
	})
}
