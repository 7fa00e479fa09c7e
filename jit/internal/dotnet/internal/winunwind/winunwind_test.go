package winunwind

import "testing"

// push rbp (1); push rbx (2); sub rsp, 0x28 (6); lea rbp, [rsp+0x30] (11)
var (
	fixedFrame = []byte{1, 6, 3, 0, 6, 0x42, 2, 0x30, 1, 0x50}
	framed     = []byte{1, 11, 4, 0x35, 11, 0x03, 6, 0x42, 2, 0x30, 1, 0x50}
)

func TestAt(t *testing.T) {
	for _, test := range []struct {
		info   []byte
		offset uint64
		want   Rule
	}{
		{fixedFrame, 0, Rule{}},
		{fixedFrame, 1, Rule{Slot{false, 8}, Slot{false, 0}, true}},
		{fixedFrame, 2, Rule{Slot{false, 16}, Slot{false, 8}, true}},
		{fixedFrame, 99, Rule{Slot{false, 56}, Slot{false, 48}, true}},
		{framed, 6, Rule{Slot{false, 56}, Slot{false, 48}, true}},
		{framed, 11, Rule{Slot{true, 8}, Slot{true, 0}, true}},
		{[]byte{1, 7, 2, 0, 7, 0x01, 0, 1}, 7, Rule{ReturnAddress: Slot{false, 2048}}},
	} {
		if got, ok := At(test.info, test.offset); !ok || got != test.want {
			t.Errorf("% x at %d: got %+v, %v", test.info, test.offset, got, ok)
		}
	}
	if got, ok := At(fixedFrame[:8], 9); ok {
		t.Errorf("codes that are cut short gave %+v", got)
	}
}

func TestInEpilogue(t *testing.T) {
	for instructions, want := range map[string]int64{
		"\xc3": 0, "\x5b\x41\x5f\x5d\xc3": 24, "\x5d\xff\xe0": 8, "\x48\xff\xe0": 0, "\xff\x25\x00\x00\x00\x00": 0, "\xe9\x00\x10\x00\x00": 0,
		"\xff\xe0": -1, "\xeb\xf0": -1, "\x48\x83\xc4\x28\xc3": -1, "\x5b": -1,
	} {
		if got, ok := InEpilogue([]byte(instructions), 100, 100); ok != (want >= 0) || ok && got.ReturnAddress.Offset != want {
			t.Errorf("% x: got %+v, %v", instructions, got, ok)
		}
	}
}

func FuzzRules(f *testing.F) {
	f.Add(framed, uint8(6))
	f.Fuzz(func(t *testing.T, data []byte, offset uint8) {
		if rule, ok := At(data, uint64(offset)); ok && !rule.ReturnAddress.FromFP && rule.ReturnAddress.Offset < 0 {
			t.Errorf("the return address is under SP: %+v", rule)
		}
		InEpilogue(data, int64(offset), int64(len(data)))
	})
}
