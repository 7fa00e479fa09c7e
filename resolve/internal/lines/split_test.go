package lines

import (
	"bytes"
	"debug/elf"
	"errors"
	"io"
	"io/fs"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/resolve/internal/symtab"
	"github.com/proffs/proffs/testdata/need"
)

// splitFiles holds .dwo and .dwp files by base name, and counts those that are open.
type splitFiles struct {
	data map[string][]byte
	open int
}

func (s *splitFiles) Close() error                               { s.open--; return nil }
func (s *splitFiles) Packages() iter.Seq[SplitFile]              { return s.named("program.dwp") }
func (s *splitFiles) Objects(_, name string) iter.Seq[SplitFile] { return s.named(filepath.Base(name)) }

func (s *splitFiles) named(name string) iter.Seq[SplitFile] {
	return func(yield func(SplitFile) bool) {
		if data, ok := s.data[name]; ok {
			f, err := symtab.Open(bytes.NewReader(data))
			if err == nil {
				s.open++
			}
			yield(SplitFile{name, f, s, err})
		}
	}
}

// A splitProgram is built from two units, main.c and digest.c, unless the command names other sources.
type splitProgram struct {
	path              string
	elf               *elf.File
	vaddrs            []uint64
	objects, packaged map[string][]byte
}

func buildSplit(t testing.TB, compile, packager string) splitProgram {
	t.Helper()
	need.Programs(t, strings.Fields(compile)[0], packager)
	dir := t.TempDir()
	run(t, "", "sh", "-ec", `cp -r . "$1"; cd "$1"; `+compile+` -c -gsplit-dwarf; c++ *.o -o program; `+packager+` -o program.dwp *.dwo`, "sh", dir)
	p := splitProgram{path: dir + "/program", objects: readFiles(t, dir+"/*.dwo"), packaged: readFiles(t, dir+"/*.dwp")}
	p.elf, p.vaddrs = open(t, p.path), instructions(t, p.path)
	return p
}

func readFiles(t testing.TB, pattern string) map[string][]byte {
	files := map[string][]byte{}
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		var err error
		if files[filepath.Base(path)], err = os.ReadFile(path); err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func (p splitProgram) lookup(t testing.TB, data map[string][]byte) [][]Frame {
	t.Helper()
	files := &splitFiles{data: data}
	frames, err := Options{Split: files}.Lookup(t.Context(), p.elf, p.vaddrs)
	if err != nil || files.open != 0 {
		t.Fatalf("%v, with %d files left open", err, files.open)
	}
	return frames
}

func TestSplitUnitsGiveTheSameFrames(t *testing.T) {
	const c, cxx = " -O2 -ffunction-sections main.c digest.c", " -O1 -fdebug-types-section cart.cc"
	for compile, packager := range map[string]string{
		"gcc -gdwarf-4" + c:               "dwp",
		"gcc -gdwarf-5" + c:               "true", // dwp 2.40 knows no DWARF 5, and llvm-dwp 14 hangs on GCC's
		"gcc -gdwarf-5 -gdwarf64 -gz" + c: "true",
		"clang -gdwarf-4" + c:             "llvm-dwp",
		"clang -gdwarf-5" + c:             "llvm-dwp",
		"g++ -gdwarf-5" + cxx:             "true",
		"clang++ -gdwarf-5" + cxx:         "llvm-dwp",
	} {
		t.Run(compile, func(t *testing.T) {
			t.Parallel()
			p := buildSplit(t, compile, packager)
			run(t, "", "sh", "-ec", `cd "$1"; `+compile+` -c; c++ *.o -o whole`, "sh", filepath.Dir(p.path))
			want := lookup(t, Options{}, filepath.Dir(p.path)+"/whole", p.vaddrs)
			if inlined, _ := functions(want); len(inlined) < 2 {
				t.Fatalf("only %v are inlined", inlined)
			}
			expectFrames(t, ".dwo", p.lookup(t, p.objects), want)
			if packager != "true" {
				expectFrames(t, ".dwp", p.lookup(t, p.packaged), want)
			}
		})
	}
}

func expectFrames(t *testing.T, what string, got, want [][]Frame) {
	t.Helper()
	for i := range want {
		if !slices.Equal(got[i], want[i]) {
			t.Errorf("%s, instruction %d: got\n%v, want\n%v", what, i, got[i], want[i])
			return
		}
	}
}

func TestUnusableSplitFileCostsOnlyItsInlines(t *testing.T) {
	t.Parallel()
	p := buildSplit(t, "clang -gdwarf-5 -O2 main.c digest.c", "llvm-dwp")
	other := buildSplit(t, "clang -gdwarf-5 -O0 main.c digest.c", "llvm-dwp")
	want, main := p.lookup(t, p.objects), p.objects["main.dwo"]
	info := must(elf.NewFile(bytes.NewReader(p.objects["digest.dwo"]))).Section(".debug_info.dwo")
	garbled := bytes.Clone(p.objects["digest.dwo"])
	copy(garbled[info.Offset+info.Size/2:], bytes.Repeat([]byte{0x7f}, 32))
	for cause, files := range map[string]map[string][]byte{
		"digest.dwo: file does not exist":        {"main.dwo": main},
		"digest.dwo: it is from another build":   {"main.dwo": main, "digest.dwo": other.objects["digest.dwo"]},
		"program.dwp: it is from another build":  {"main.dwo": main, "program.dwp": other.packaged["program.dwp"]},
		"digest.dwo: reading the section header": {"main.dwo": main, "digest.dwo": garbled[:200]},
		"digest.dwo: unusable debug information": {"main.dwo": main, "digest.dwo": garbled},
		"it has no .debug_cu_index":              {"main.dwo": main, "program.dwp": main},
	} {
		affected := 0
		for i, got := range p.lookup(t, files) {
			if len(want[i]) == 0 || want[i][len(want[i])-1].Function != "digest" {
				if !slices.Equal(got, want[i]) {
					t.Fatalf("%s: outside digest.c, got %v, want %v", cause, got, want[i])
				}
				continue
			}
			affected++
			if len(got) != 1 || got[0].Line != want[i][0].Line || got[0].NoInlines == nil || !strings.Contains(got[0].NoInlines.Error(), cause) ||
				errors.Is(got[0].NoInlines, fs.ErrNotExist) != strings.HasSuffix(cause, "exist") {
				t.Fatalf("%s: got %v for %v", cause, got, want[i])
			}
		}
		if affected == 0 {
			t.Error("digest has no instructions")
		}
	}
	// A stale package does not hide good .dwo files.
	p.objects["program.dwp"] = other.packaged["program.dwp"]
	if !reflect.DeepEqual(p.lookup(t, p.objects), want) {
		t.Error("a stale package changed the frames")
	}
}

func TestSkeletonWithInlinedCallsNeedsNoOtherFile(t *testing.T) {
	t.Parallel()
	p := buildSplit(t, "clang -gdwarf-5 -O2 -fsplit-dwarf-inlining main.c digest.c", "true")
	frames := p.lookup(t, nil)
	lacking := slices.ContainsFunc(slices.Concat(frames...), func(f Frame) bool { return f.NoInlines != nil })
	if inlined, _ := functions(frames); lacking || !inlined["mix"] {
		t.Errorf("NoInlines is set: %v; inlined: %v", lacking, inlined)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Whatever the damage, the lookup succeeds, and every address keeps a frame.
func TestSeededDamageToAPackage(t *testing.T) {
	t.Parallel()
	p, random := buildSplit(t, "gcc -gdwarf-4 -O2 main.c digest.c", "dwp"), rand.New(rand.NewPCG(6, 7))
	want := p.lookup(t, p.packaged)
	for range 500 {
		damaged := bytes.Clone(p.packaged["program.dwp"])
		damaged[random.IntN(len(damaged))] = []byte{0, 0xff, byte(random.Uint32())}[random.IntN(3)]
		for i, got := range p.lookup(t, map[string][]byte{"program.dwp": damaged}) {
			if len(want[i]) > 0 && len(got) == 0 {
				t.Fatalf("%v was lost", want[i])
			}
		}
	}
}

// Whatever a .dwo or .dwp file holds, the lookup succeeds, and every address keeps a frame.
func FuzzSplitFile(f *testing.F) {
	programs := []splitProgram{
		buildSplit(f, "gcc -gdwarf-4 -O2 main.c digest.c", "dwp"),
		buildSplit(f, "clang -gdwarf-5 -O2 main.c digest.c", "llvm-dwp"),
	}
	var wants [][][]Frame
	for i, p := range programs {
		wants = append(wants, p.lookup(f, p.objects))
		f.Add(uint8(i), false, p.objects["digest.dwo"])
		f.Add(uint8(i), true, p.packaged["program.dwp"])
	}
	f.Fuzz(func(t *testing.T, which uint8, packaged bool, data []byte) {
		i, name := int(which)%len(programs), "digest.dwo"
		if packaged {
			name = "program.dwp"
		}
		for at, got := range programs[i].lookup(t, map[string][]byte{name: data}) {
			if want := wants[i][at]; len(want) > 0 && len(got) == 0 {
				t.Fatalf("%v was lost", want)
			}
		}
	})
}

func FuzzUnitIndex(f *testing.F) {
	const id, other = 0x0000000100000001, 0x0000000300000005 // they want one slot
	for _, version := range []uint32{2, 5} {
		f.Add(put(nil, version, uint32(2), uint32(2), uint32(4), []uint64{0, other, id, 0}, []uint32{0, 1, 2, 0},
			[]uint32{1, 3}, []uint32{0, 0, 40, 50}, []uint32{40, 50, 9, 9}), uint64(id))
	}
	f.Fuzz(func(t *testing.T, data []byte, dwoID uint64) {
		s := &section{
			budget: newBudget(t.Context(), 0, 0), size: uint64(len(data)), pages: make([]page, 1),
			plain: io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))),
		}
		var err error
		defer catch(&err)
		if _, found := readUnitIndex(s).find(dwoID); found && !bytes.Contains(data, put(nil, dwoID)) {
			t.Errorf("found %#x, which is not there", dwoID)
		}
	})
}
