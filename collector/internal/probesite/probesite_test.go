package probesite

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func x86(text string) []byte {
	code, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return code
}

func arm(words ...uint32) (code []byte) {
	for _, word := range words {
		code = binary.LittleEndian.AppendUint32(code, word)
	}
	return code
}

func TestEntry(t *testing.T) {
	const di, si, ax = 14, 13, 10
	first, withFrame := Needs{Arguments: []int{0}}, Needs{Arguments: []int{0}, Frame: true}
	at := func(offset uint64, r Register) Site { return Site{Offset: offset, Arguments: []Register{r}} }
	stepped := func(r Register) Site { return Site{Stepped: true, Arguments: []Register{r}} }
	const paciasp, bti, pushFrame, call, ret = 0xd503233f, 0xd503245f, 0xa9bf7bfd, 0x94000010, 0xd65f03c0
	for _, c := range []struct {
		name  string
		arch  *architecture
		code  []byte
		needs Needs
		want  Site
	}{
		{"push", &amd64, x86("4154 55"), withFrame, at(0, di)},
		{"endbr64; test; je", &amd64, x86("f30f1efa 4885ff 7410"), withFrame, at(7, di)},
		{"mov rsi, rdi; xor edi, edi; jmp", &amd64, x86("4889fe 31ff eb10"), withFrame, at(5, si)},
		{"mov rax, rdi; mov dil, 1; jmp", &amd64, x86("4889f8 40b701 eb10"), withFrame, at(6, ax)},
		{"mov esi, edi copies only half", &amd64, x86("89fe 31ff eb10"), withFrame, stepped(di)},
		{"mov rax, rdi; xor edi, edi; mov ah, 1", &amd64, x86("4889f8 31ff b401 eb10"), first, stepped(di)},
		{"sub rsp; jmp", &amd64, x86("4883ec08 eb10"), first, at(4, di)},
		{"sub rsp, for a return probe", &amd64, x86("4883ec08 eb10"), withFrame, stepped(di)},
		{"a call would miss the shadow stack", &amd64, x86("4883ec08 e810000000 eb10"), first, stepped(di)},
		{"a system call comes first", &amd64, x86("b80b000000 0f05 7310"), first, stepped(di)},
		{"a loop begins at the second instruction", &amd64, x86("31c0 ffc0 75fc c3"), first, stepped(di)},
		{"no branch", &amd64, x86("31c0 c3 55"), first, stepped(di)},
		{"no code", &amd64, nil, first, stepped(di)},
		{"bti; cbz", &arm64, arm(bti, 0xb4000100), withFrame, at(4, 0)},
		{"mov x3, x0; mov x0, #1; cmp; b", &arm64, arm(0xaa0003e3, 0xd2800020, 0xf100047f, 0x14000010), withFrame, at(12, 3)},
		{"a prologue", &arm64, arm(paciasp, pushFrame, 0x910003fd, call), first, at(12, 0)},
		{"paciasp, for a return probe", &arm64, arm(paciasp, call), withFrame, stepped(0)},
		{"stp, for a return probe", &arm64, arm(pushFrame, call), withFrame, stepped(0)},
		{"ldr x0", &arm64, arm(0xf9400400, ret), first, stepped(0)},
		{"a loop", &arm64, arm(0xd2800021, 0xf1000421, 0x54ffffe1), first, stepped(0)},
	} {
		if diff := cmp.Diff(c.want, c.arch.entry(c.code, c.needs)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.name, diff)
		}
	}
}

func exitsOf(a *architecture, code []byte, slots map[uint64]uint64) (offsets []uint64, complete bool) {
	codeAt := func(at uint64) []byte { return code[min(at, uint64(len(code))):] }
	sites, complete := a.exits(0, codeAt, func(slot uint64) uint64 { return slots[slot] })
	for _, site := range sites {
		offsets = append(offsets, site.Offset)
	}
	return slices.Sorted(slices.Values(offsets)), complete
}

func TestExits(t *testing.T) {
	const ret = 0xd65f03c0
	for _, c := range []struct {
		name     string
		arch     *architecture
		code     []byte
		slots    map[uint64]uint64
		want     []uint64
		complete bool
	}{
		{"both sides of a branch, and a tail call", &amd64, x86("7401 c3 eb01 c3 c3"), nil, []uint64{2, 6}, true},
		{"through the PLT", &amd64, x86("ff2510000000 c3 c3"), map[uint64]uint64{0x16: 7}, []uint64{7}, true},
		{"into another file", &amd64, x86("ff2510000000 c3"), nil, nil, true},
		{"a call that does not return", &amd64, x86("e810000000 0f0b c3"), nil, nil, true},
		{"a computed jump", &amd64, x86("7401 c3 ffe0"), nil, []uint64{2}, false},
		{"AVX", &amd64, x86("c5f877 c3"), nil, nil, false},
		{"cbz, and through the PLT", &arm64, arm(0xb4000040, ret, 0xb0000010, 0xf9400611, ret, ret), map[uint64]uint64{0x1008: 20}, []uint64{4, 20}, true},
	} {
		if got, complete := exitsOf(c.arch, c.code, c.slots); !slices.Equal(got, c.want) || complete != c.complete {
			t.Errorf("%s: %v and %v, want %v and %v", c.name, got, complete, c.want, c.complete)
		}
	}
}

func FuzzCode(f *testing.F) {
	f.Add(x86("f30f1efa 4889fe 31ff 7401 c3 ff2510000000"))
	f.Add(arm(0xd503233f, 0xaa0003e3, 0xb4000040, 0xb0000010, 0xf9400611))
	f.Fuzz(func(t *testing.T, code []byte) {
		for _, a := range []*architecture{&amd64, &arm64} {
			site := a.entry(code, Needs{Arguments: []int{0, 3}, Frame: true})
			if site.Offset > 0 && site.Offset >= uint64(len(code)) || slices.Max(site.Arguments) > 31 {
				t.Errorf("%+v", site)
			}
			exitsOf(a, code, nil)
		}
	})
}

func TestACutFileIsAnErrorOrHasNoCode(t *testing.T) {
	whole, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	f, err := Open(bytes.NewReader(whole))
	if err != nil || !f.IsNative() {
		t.Fatal(err)
	}
	if _, ok := f.Entry(elf.Symbol{Value: 1}, Needs{}); ok {
		t.Error("it has code at address 1")
	}
	if _, err := Open(bytes.NewReader(whole[:40])); err == nil {
		t.Error("40 bytes are a file")
	}
}
