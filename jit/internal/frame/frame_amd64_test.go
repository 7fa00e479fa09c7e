package frame

import (
	"encoding/binary"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/internal/code"
)

func TestReaderFollowsChangingCode(t *testing.T) {
	text, err := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(text) }()
	r, maps := NewReader(code.PID(os.Getpid())), code.Mappings(code.MappingList{{Start: 0x1000, End: 0x2000}})
	for _, c := range []struct {
		what, text string
		top        uint64
		want       code.Unwind
	}{
		{"a return", "c3", 0x1234, code.Stepped},
		{"a return to no code", "c3", 0x9999, code.ByFramePointer},
		{"erased since", "cc", 0x1234, code.Stepped},
		{"a jump to anywhere, over a return address", "ffe0", 0x1234, code.Stuck},
		{"a jump to anywhere, over data", "ffe0", 0x9999, code.ByFramePointer},
		{"a move to another stack", "488b23ffe0", 0x9999, code.Stuck},
		{"a frame with an old return address in it", "c9c3", 0x1234, code.ByFramePointer},
	} {
		copy(text, decode(t, c.text))
		r.BeginBatch()
		cursor := code.Cursor{
			PC: uint64(uintptr(unsafe.Pointer(&text[0]))), Exact: true, SP: 0x7000, FP: 0x7008,
			Stack: append(binary.LittleEndian.AppendUint64(nil, c.top), make([]byte, 16)...), StackBase: 0x7000,
		}
		start := cursor
		got := r.Step(&cursor, Function{}, maps)
		if got != c.want || got == code.Stepped && (cursor.PC != c.top || cursor.SP != 0x7008 || cursor.FP != 0x7008) {
			t.Errorf("%s: unwind %d, cursor %+v", c.what, got, cursor)
		}
		if allocations := testing.AllocsPerRun(10, func() { cursor = start; r.Step(&cursor, Function{}, maps) }); allocations > 0 {
			t.Errorf("%s: %v allocations for code seen before", c.what, allocations)
		}
	}
}
