package disasm

import (
	"debug/elf"
	"encoding/hex"
	"strings"
	"testing"
)

const (
	enterFrame = "55 4889e5 " // push %rbp; mov %rsp,%rbp
	someCall   = " e800100000 "
	noDepth    = -1
)

// In each function, | marks the return address that is asked about.
var depthCases = map[string]struct {
	code string
	want int
}{
	"locals":                {"f30f1efa" + enterFrame + "4883ec20" + someCall + "| c9 c3", 32},
	"saved registers":       {enterFrame + "4154 53 4883c480" + someCall + "|", 16 + 128},
	"system call":           {enterFrame + "53 0f05 | 5b 5d c3", 8},
	"arguments on stack":    {enterFrame + "4883ec10 6a01 6a02" + someCall + "| 4883c410 c9 c3", 32},
	"after those":           {enterFrame + "4883ec10 6a01 6a02" + someCall + "4883c410" + someCall + "| c9 c3", 16},
	"past an early return":  {enterFrame + "53 7403 5b 5d c3" + someCall + "|", 8},
	"in a loop":             {enterFrame + "53" + someCall + "| 75f9 5b 5d c3", 8},
	"prologue after a test": {"7501 c3" + enterFrame + "c5f877 50" + someCall + "|", 8},
	"alloca":                {enterFrame + "4829c4" + someCall + "|", noDepth},
	"alloca on one path":    {enterFrame + "7403 4829c4" + someCall + "|", noDepth},
	"alloca on a later lap": {enterFrame + someCall + "| 4883ec10 ebf5", noDepth},
	"realigned":             {enterFrame + "4883e4e0" + someCall + "|", noDepth},
	"no frame pointer":      {"4883ec18" + someCall + "|", noDepth},
	"behind a jump table":   {enterFrame + "ffe0" + someCall + "|", noDepth},
	"not after a call":      {enterFrame + "53 | 90", noDepth},
}

func decodeDepthCase(t testing.TB, text string) (code []byte, offset int) {
	text = strings.ReplaceAll(text, " ", "")
	code, err := hex.DecodeString(strings.Replace(text, "|", "", 1))
	if err != nil {
		t.Fatal(err)
	}
	return code, strings.Index(text, "|") / 2
}

func TestFrameDepth(t *testing.T) {
	for name, c := range depthCases {
		code, offset := decodeDepthCase(t, c.code)
		got, known := FrameDepth(elf.EM_X86_64, code, offset)
		if known != (c.want != noDepth) || (known && got != uint64(c.want)) {
			t.Errorf("%s: got %d, %v; want %d", name, got, known, c.want)
		}
	}
}

func FuzzFrameDepth(f *testing.F) {
	for _, c := range depthCases {
		code, offset := decodeDepthCase(f, c.code)
		f.Add(code, offset)
	}
	f.Fuzz(func(t *testing.T, code []byte, offset int) {
		if depth, known := FrameDepth(elf.EM_X86_64, code, offset); known && int64(depth) < 0 {
			t.Errorf("a frame of %d bytes", int64(depth))
		}
	})
}
