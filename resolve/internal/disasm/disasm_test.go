package disasm

import (
	"debug/elf"
	"encoding/hex"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

func testSymbol(vaddr uint64) (string, uint64) {
	if vaddr >= 0x1000 && vaddr < 0x3000 {
		return "spin", 0x1000
	}
	return "", 0
}

func TestText(t *testing.T) {
	for machine, cases := range map[elf.Machine]map[string][]string{
		elf.EM_X86_64: {
			"f30f1efa 55 4889e5 c3": {"endbr64", "push %rbp", "mov %rsp,%rbp", "retq"},
			"e8fbffffff 7509":       {"callq 0x1000 <spin>", "jne 0x1010 <spin+0x10>"},
			"e9fb3f0000":            {"jmpq 0x5000"},
			"488b05f9ffffff":        {"mov -0x7(%rip),%rax # 0x1000 <spin>"},
			"b800100000":            {"mov $0x1000,%eax"},
			"c5fd74c1 c5f877":       {"vpcmpeqb %ymm1,%ymm0,%ymm0", "vzeroupper"},
			"62f57c4858442401 90":   {".byte 0x62,0xf5,0x7c,0x48,0x58,0x44,0x24,0x01", "nop"}, // vaddph
			"8fe878c2c10e 90":       {".byte 0x8f,0xe8,0x78,0xc2,0xc1,0x0e", "nop"},           // vprotd
			"0f01ee f3480f1ec8":     {".byte 0x0f,0x01,0xee", ".byte 0xf3,0x48,0x0f,0x1e,0xc8"},
			"c5fd6f05f8ffffff":      {"vmovdqa -0x8(%rip),%ymm0 # 0x1000 <spin>"},
			"c4e2653b6761":          {"vpminud 0x61(%rdi),%ymm3,%ymm4"},
			"c4c17d11442420":        {"vmovupd %ymm0,0x20(%r12)"},
			"06 90 e80000":          {".byte 0x06", "nop", ".byte 0xe8,0x00,0x00"},
		},
		elf.EM_AARCH64: {
			"1f2003d5 ffffff97 41000054 c0035fd6": {"nop", "bl 0x1000 <spin>", "b.ne 0x1010 <spin+0x10>", "ret"},
			"1f2003d5 000000b0":                   {"nop", "adrp x0, 0x2000"},
			"3f2303d5 5f2403d5 ff0b5fd6":          {"paciasp", "bti c", "retaa"},
			"41fce0c8 4100e0b8 e0c3bf38":          {"casal x0, x1, [x2]", "ldaddal w0, w1, [x2]", "ldaprb w0, [sp]"},
			"ffffffff 0102":                       {".inst 0xffffffff", ".byte 0x01,0x02"},
		},
	} {
		for text, want := range cases {
			code, _ := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
			listing, err := Decode(machine, code, 0x1000, testSymbol)
			var got []string
			for _, inst := range listing {
				got = append(got, inst.Text)
			}
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
			}
		}
	}
	if _, err := Decode(elf.EM_RISCV, []byte{0}, 0, nil); err == nil {
		t.Error("an unknown machine was accepted")
	}
}

func run(t *testing.T, words ...string) string {
	t.Helper()
	need.Program(t, words[0])
	out, err := exec.Command(words[0], words[1:]...).Output()
	if err != nil {
		t.Fatalf("%v: %v", words, err)
	}
	return string(out)
}

// These libraries hold AVX2, AVX-512, FMA, FMA4, x87 and transactional code.
func TestBoundariesAgreeWithObjdump(t *testing.T) {
	for _, name := range []string{"libc.so.6", "libm.so.6", "libmvec.so.1"} {
		path := strings.TrimSpace(run(t, "gcc", "-print-file-name="+name))
		f, err := elf.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		if f.Machine != elf.EM_X86_64 {
			t.Skip("the C library is not for x86-64")
		}
		code, err := f.Section(".text").Data()
		if err != nil {
			t.Fatal(err)
		}
		listing, err := Decode(f.Machine, code, f.Section(".text").Addr, nil)
		if err != nil {
			t.Fatal(err)
		}
		total, vector, raw := len(listing), 0, 0
		for line := range strings.Lines(run(t, "objdump", "-d", "-z", "--no-show-raw-insn", "-j", ".text", path)) {
			address, text, _ := strings.Cut(line, ":\t")
			vaddr, err := strconv.ParseUint(strings.TrimSpace(address), 16, 64)
			if err != nil {
				continue
			}
			if len(listing) == 0 || listing[0].Address != vaddr {
				t.Fatalf("%s: out of step at %s", name, line)
			}
			ours := listing[0].Text
			if listing = listing[1:]; strings.HasPrefix(ours, "fwait") && !strings.HasPrefix(text, "fwait") {
				listing = listing[1:] // objdump joins it to the next instruction
			}
			if strings.HasPrefix(ours, ".byte") {
				raw++
			}
			if text[0] == 'v' {
				vector++
			}
		}
		if len(listing) > 0 || vector < 1000 || raw > total/100 {
			t.Errorf("%s: %d instructions left over, too few vector ones, or too many shown as bytes", name, len(listing))
		}
		t.Logf("%s: %d instructions, %d of them VEX or EVEX, %d shown as bytes", name, total, vector, raw)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("\xf3\x0f\x1e\xfa\xc5\xfd\x74\xc1\x62\xe1\xfe\x28\x6f\x06\xc4\xe2\x7d\x78\xc0\xe8\x00"))
	f.Fuzz(func(t *testing.T, code []byte) {
		for _, machine := range []elf.Machine{elf.EM_X86_64, elf.EM_AARCH64} {
			listing, _ := Decode(machine, code, 0x1000, testSymbol)
			next := uint64(0x1000)
			for _, inst := range listing {
				if inst.Address != next || inst.Size < 1 || inst.Size > maxX86Size || inst.Text == "" {
					t.Fatalf("%+v follows %#x", inst, next)
				}
				next += uint64(inst.Size)
			}
			if next != 0x1000+uint64(len(code)) {
				t.Fatalf("the listing of %d bytes ends at %#x", len(code), next)
			}
		}
	})
}
