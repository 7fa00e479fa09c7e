package cfi

import (
	"bytes"
	"debug/elf"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proffs/proffs/resolve/internal/sframe"
	"github.com/proffs/proffs/testdata/need"
)

// stepsAlike applies two rules to one made-up frame, and compares what SFrame tracks.
func stepsAlike(got, want *Rule) bool {
	words := make([]uint64, 16<<10)
	for i := range words {
		words[i] = stackBase + 8*uint64(i+64)
	}
	const r10 = 10 // holds the CFA while a stack is being realigned
	g := values{SP: stackBase, FP: stackBase + 256, PC: 0x100b, r10: stackBase + 512, rbx: 1}.regs()
	w, stack := g, stackOf(words...)
	outcome := got.Step(&g, stack)
	return outcome == want.Step(&w, stack) && outcome != Broken && got.Signal() == want.Signal() &&
		(outcome != Caller || g.Value[SP] == w.Value[SP] && g.Value[FP] == w.Value[FP] && g.Value[PC] == w.Value[PC] && !g.Has(rbx))
}

func TestSFrameAgreesWithEHFrame(t *testing.T) {
	const common = "leaf small large huge variable lengthy "
	for _, c := range []struct {
		binutils, linker string
		version          byte
		functions        string
	}{
		{"", "bfd", 1, common},
		{"", "lld", 1, common},
		{"binutils-2.44", "bfd", 2, common},
		{"binutils-2.46", "bfd", 3, common + "realigned start handler_return"},
		{"binutils-2.46", "gold", 3, common + "realigned start handler_return"},
	} {
		t.Run(c.binutils+" "+c.linker, func(t *testing.T) {
			t.Parallel()
			flags := []string{"-shared", "-fPIC", "-nostdlib", "-Wa,--gsframe", "-fuse-ld=" + c.linker, "testdata/frames.c", "testdata/start.s"}
			if c.binutils != "" {
				as := need.Tool(t, c.binutils, "x86_64-conda-linux-gnu-as")
				flags = append(flags, "-B"+filepath.Join(as, "../../x86_64-conda-linux-gnu/bin"))
			}
			image := readFile(t, compile(t, "gcc", flags...))
			both, f := mustLoad(t, image)
			if version := image[f.Section(".sframe").Offset+2]; version < c.version || c.binutils != "" && version != c.version {
				t.Fatalf("it is of version %d", version)
			}
			got, want := &Table{sframe: both.sframe, rules: map[string]*Rule{}}, &Table{sections: both.sections, rules: map[string]*Rule{}}
			symbols, err := f.Symbols()
			if err != nil || got.sframe == nil {
				t.Fatal(err, both.Damage())
			}
			checked := 0
			for _, s := range symbols {
				if !strings.Contains(" "+c.functions+" ", " "+s.Name+" ") || s.Name == "" {
					continue
				}
				checked++
				for _, table := range []*Table{got, want} {
					if start, size, ok := table.Bounds(s.Value + s.Size/2); s.Size > 0 && (!ok || start != s.Value || size != s.Size) {
						t.Errorf("%s has the bounds %#x+%d, want %#x+%d", s.Name, start, size, s.Value, s.Size)
					}
				}
				for vaddr := s.Value; vaddr < s.Value+max(s.Size, 1); vaddr++ {
					w, _ := want.Rule(vaddr)
					if g, ok := got.Rule(vaddr); !ok || !stepsAlike(g, w) {
						t.Fatalf("%s+%d: got %+v, want %+v", s.Name, vaddr-s.Value, g, w)
					}
				}
			}
			if checked != len(strings.Fields(c.functions)) {
				t.Errorf("found %d of the functions", checked)
			}
			if c.linker == "bfd" {
				checkPLT(t, got, f)
			}
		})
	}
}

// Each entry of a PLT pushes one word at its byte 6, and so has it on the stack from byte 11.
func checkPLT(t *testing.T, table *Table, f *elf.File) {
	plt := f.Section(".plt")
	if plt.Size < 48 {
		t.Fatal("the PLT has under two entries")
	}
	for offset := uint64(16); offset < plt.Size; offset++ {
		want := int64(8)
		if offset%16 >= 11 {
			want = 16
		}
		if rule, ok := table.Rule(plt.Addr + offset); !ok || rule.cfaOffset != want {
			t.Fatalf(".plt+%d: %+v", offset, rule)
		}
	}
}

// FuzzSFrame steps by whatever rows package sframe accepts.
func FuzzSFrame(f *testing.F) {
	image := readFile(f, compile(f, "gcc", "-shared", "-fPIC", "-nostdlib", "-Wa,--gsframe", "testdata/frames.c"))
	file, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		f.Fatal(err)
	}
	s, text := file.Section(".sframe"), file.Section(".text")
	f.Add(image[s.Offset : s.Offset+s.Size])
	f.Fuzz(func(t *testing.T, data []byte) {
		rows, err := sframe.Parse(data, s.Addr, elf.EM_X86_64)
		if err != nil {
			return
		}
		table := &Table{sframe: &sframeSection{rows, amd64}, rules: map[string]*Rule{}}
		for offset := range min(text.Size, 256) {
			exerciseAt(t, table, text.Addr+offset)
		}
	})
}

func TestRulesInADebugFile(t *testing.T) {
	library := compile(t, "gcc", "-g", "-gz", "-shared", "-fPIC", "-nostdlib", "-fno-asynchronous-unwind-tables", "testdata/frames.c")
	run(t, "objcopy", "--only-keep-debug", library, library+".debug")
	run(t, "strip", library, "-o", library+".stripped")
	want, f := mustLoad(t, readFile(t, library))
	parse := func(path string) *elf.File {
		f, err := elf.NewFile(bytes.NewReader(readFile(t, path)))
		if err != nil {
			t.Fatal(err)
		}
		return f
	}
	if _, err := Load(amd64, parse(library+".stripped")); err == nil {
		t.Error("the stripped file has rules of its own")
	}
	got, err := LoadWithDebugFile(nil, amd64, parse(library+".stripped"), parse(library+".debug"))
	if err != nil || got.Damage() != nil {
		t.Fatal(err, got)
	}
	vaddr := f.Section(".text").Addr
	w, _ := want.Rule(vaddr)
	if g, ok := got.Rule(vaddr); !ok || *g != *w {
		t.Errorf("got %+v, want %+v", g, w)
	}
}
