package clr

import (
	"encoding/binary"
	"encoding/json"
	"strings"
	"testing"
)

func TestSearchNibbles(t *testing.T) {
	// Methods start at 304 and 480. The fourth word points back to the second of those.
	words, _ := binary.Append(nil, binary.LittleEndian, []uint32{0, 0x05000001, 0, 480 + 9})
	for offset, want := range map[uint64]uint64{302: 0, 304: 304, 479: 304, 480: 480, 600: 480, 800: 480} {
		if got, ok := searchNibbles(words[:4*(offset/bytesPerWord+1)], 0, offset); got != want || ok != (want != 0) {
			t.Errorf("%d: got %d, %v", offset, got, ok)
		}
	}
}

func TestDescriptorValues(t *testing.T) {
	var d descriptor
	for raw, want := range map[string]uint64{`24`: 24, `[8,"pointer"]`: 8, `["0xc","uint8"]`: 12, `[[20],"pointer"]`: 20} {
		if got := d.number(json.RawMessage(raw), raw); got != want || d.err != nil {
			t.Errorf("%s: got %d, %v", raw, got, d.err)
		}
	}
}

func TestDescriptorsThatCannotBeUsedSayWhy(t *testing.T) {
	for text, want := range map[string]string{
		`{"contracts": {"ExecutionManager": 3, "RuntimeTypeSystem": 1}}`: "version 3 of the contract ExecutionManager",
		`{"contracts": {"ExecutionManager": 2, "RuntimeTypeSystem": 1}}`: "has no RangeSectionFragment.Next",
	} {
		var d descriptor
		if err := json.Unmarshal([]byte(text), &d); err != nil {
			t.Fatal(err)
		}
		if _, _, err := d.layout(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
