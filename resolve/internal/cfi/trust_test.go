package cfi

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/proffs/proffs/resolve/internal/arch"
)

func TestSomeRecordsOfArm64AreNotTrusted(t *testing.T) {
	const next, link, udata4, minusEight = cfaAdvanceLoc | 1, 30, 3, 0x78
	prologue := []byte{next, cfaNegateRAState, cfaDefCFAOffset, 16, cfaOffset | link, 1}
	epilogue := []byte{next, cfaRestore | link, cfaDefCFAOffset, 0}
	for name, test := range map[string]struct {
		program []byte
		want    Trust
	}{
		"a leaf":              {nil, Everywhere},
		"GCC's":               {slices.Concat(prologue, epilogue), Everywhere},
		"with a second frame": {slices.Concat(prologue, epilogue, prologue), Everywhere},
		"LLVM 14's":           {prologue, OnlyAtCalls},
		"longjmp":             {[]byte{next, cfaDefCFA, 0, 0, next, cfaSameValue, link}, Nowhere},
		"_dl_runtime_resolve": {slices.Concat([]byte{next, cfaOffsetExtendedSF, link, 0x7f}, prologue, epilogue), Nowhere},
	} {
		le := binary.LittleEndian
		sized := func(record []byte) []byte { return append(le.AppendUint32(nil, uint32(len(record))), record...) }
		cie := sized([]byte{0, 0, 0, 0, 1, 'z', 'R', 0, 4, minusEight, link, 1, udata4, cfaDefCFA, arch.ARM64.SP, 0})
		fde := le.AppendUint32(le.AppendUint32(le.AppendUint32(nil, uint32(len(cie)+4)), 0x1000), 0x100)
		table, err := Parse(arch.ARM64, append(cie, sized(slices.Concat(fde, []byte{0}, test.program))...), 0)
		if err != nil {
			t.Fatal(err)
		} else if got := table.Trust(0x1000); got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
