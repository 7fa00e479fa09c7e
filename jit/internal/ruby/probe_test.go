package ruby

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/elfsym"
)

func TestDetect(t *testing.T) {
	for path, want := range map[string]bool{
		"/usr/bin/ruby3.1": true, "/opt/bin/ruby (deleted)": true, "/usr/lib/libruby-3.1.so.3.1.2": true, "/opt/lib/libruby.so.4.0.6": true,
		"/opt/ruby/lib/zlib.so": false, "/opt/bin/truffleruby": false, "/usr/lib/libmruby.so": false, "": false,
	} {
		if got := (Runtime{}).Detect(code.Mapping{Path: path}); got != want {
			t.Errorf("Detect(%q) is %v", path, got)
		}
	}
}

const (
	callNear = "\xe8\xfb\x00\x00\x00" // to 0x100 after it begins
	jumpNear = "\xe9\xfb\x01\x00\x00" // to 0x200
	ret      = "\xc3"
)

func TestScan(t *testing.T) {
	for _, c := range []struct {
		name, text string
		data       []uint64
		last       uint64
	}{
		{"a tail call", callNear + jumpNear + callNear, nil, 0x1205},
		{"a call and a return", "\xeb\x00" + callNear + callNear + ret + callNear, nil, 0x1107},
		{"a tail call through the table of offsets", callNear + "\xff\x25\x10\x00\x00\x00", []uint64{0x101b}, 0},
		{"a variable before the code", "\x48\x8b\x05\xf0\xff\xff\xff" + ret, []uint64{0xff7}, 0},
		{"a fixed address", "\x48\x8b\x04\x25\x00\x00\x60\x00" + ret, []uint64{0x600000}, 0},
		{"a thread's variable", "\x64\x48\x8b\x04\x25\x28\x00\x00\x00" + ret, nil, 0},
	} {
		if got := scanX86([]byte(c.text), 0x1000); !slices.Equal(got.data, c.data) || got.last != c.last {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
}

func TestScanARM64(t *testing.T) {
	text, _ := binary.Append(nil, binary.LittleEndian, []uint32{
		0xb0000021, // adrp x1, #0x5000
		0x91040022, // add x2, x1, #0x100
		0xf9401021, // ldr x1, [x1, #0x20]
		0xf9400423, // ldr x3, [x1, #8]
		0xf9400443, // ldr x3, [x2, #8]
		0x94000040, // bl #0x100
		0x14000080, // b #0x200
		0x940000c0, // bl #0x300
	})
	if got := scanARM64(text, 0x1000); !slices.Equal(got.data, []uint64{0x6100, 0x6020, 0x6108}) || got.last != 0x1218 || len(got.callees) != 3 {
		t.Errorf("got %+v", got)
	}
}

// FuzzProbe gives each step of the probe any memory, which must only fail it.
func FuzzProbe(f *testing.F) {
	f.Add([]byte("\x48\x8b\x05\x01\x00\x00\x00\xc3\x08\x00\x00\x00\x00\x00\x00\x00"+callNear+"\xe8\xe6\xff\xff\xff"), uint8(8))
	f.Fuzz(func(t *testing.T, memory []byte, start uint8) {
		for _, l := range layouts {
			address := uint64(start)
			p := prober{heap: heap{append(image(slices.Clone(memory)), make(image, 4096)...), l.Release}, layout: l}
			p.lookup = func(string) elfsym.Symbol { return elfsym.Symbol{Size: uint64(len(memory))} }
			p.objectVariable, p.vm, p.thread, p.context = address, address, address, address
			for _, step := range []func() bool{p.findShapes, p.checkBaseFrame, p.findContextVariable, p.findSymbols, p.findClassNames} {
				step()
			}
			if p.run() == "" {
				t.Errorf("it has found Ruby: %+v", p.config)
			}
		}
	})
}
