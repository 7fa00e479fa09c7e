package gotab

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

// A report is what testdata/program prints.
type report struct {
	Main, C uint64
	Stack   []Frame
	Calls   []uint64
	Sweep   []struct {
		PC, Entry uint64
		Frame     Frame
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// build compiles testdata/program. To try another release, set PROFFS_TEST_GO
// to its go command.
func build(t testing.TB, env string, flags ...string) string {
	t.Helper()
	tool, path := os.Getenv("PROFFS_TEST_GO"), filepath.Join(t.TempDir(), "program")
	if tool == "" {
		tool = "go"
	}
	cmd := exec.Command(tool, slices.Concat([]string{"build", "-buildvcs=false", "-o", path}, flags)...)
	cmd.Dir, cmd.Env = "testdata/program", append(os.Environ(), strings.Fields(env)...)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return path
}

func open(t testing.TB, path string) *elf.File {
	return must(elf.NewFile(bytes.NewReader(must(os.ReadFile(path))(t))))(t)
}

func ask(t testing.TB, path string) (r report) {
	if err := json.Unmarshal(must(exec.Command(path).Output())(t), &r); err != nil {
		t.Fatal(err)
	}
	return r
}

func (t *Table) entryOf(tb testing.TB, name string) uint64 {
	tb.Helper()
	for _, fn := range t.all() {
		if n, _ := stringAt(t.funcnametab, fn.name); n == name {
			return t.text + uint64(fn.entry)
		}
	}
	tb.Fatalf("no function %s", name)
	return 0
}

// inTraceback keeps what runtime.Frame shows.
func inTraceback(frames []Frame) (shown []Frame) {
	for _, f := range frames {
		shown = append(shown, Frame{Function: f.Function, File: f.File, Line: f.Line})
	}
	return shown
}

func TestAgreesWithTheRuntime(t *testing.T) {
	const external = "-ldflags=-s -w -linkmode=external"
	for name, c := range map[string]struct {
		tools string
		flags []string
	}{
		"plain":            {},
		"stripped":         {"", []string{"-ldflags=-s -w"}},
		"PIE":              {"", []string{"-buildmode=pie", "-ldflags=-s -w"}},
		"cgo":              {"gcc", []string{external}},
		"cgo, Go's linker": {"gcc", []string{"-ldflags=-linkmode=internal"}},
		"cgo PIE":          {"gcc", []string{"-buildmode=pie", external}},
		"cgo PIE, lld":     {"gcc ld.lld", []string{"-buildmode=pie", external + " -extldflags=-fuse-ld=lld"}},
	} {
		t.Run(name, func(t *testing.T) {
			env := "CGO_ENABLED=0"
			for tool := range strings.FieldsSeq(c.tools) {
				need.Program(t, tool)
				env = "CGO_ENABLED=1"
			}
			path := build(t, env, c.flags...)
			f := open(t, path)
			table, want := must(Load(nil, f))(t), ask(t, path)
			bias := want.Main - table.entryOf(t, "main.main")
			if f.Type == elf.ET_EXEC && bias != 0 || bias%4096 != 0 {
				t.Fatalf("main.main is off by %#x", bias)
			}

			var stack []Frame
			for _, pc := range want.Calls {
				fn, _ := table.Lookup(pc - bias)
				stack = append(stack, inTraceback(fn.Frames)...)
			}
			if !slices.Equal(stack, want.Stack) || len(stack) < len(want.Calls)+2 {
				t.Errorf("%d calls give\n%v, want\n%v", len(want.Calls), stack, want.Stack)
			}

			if len(want.Sweep) < 5000 {
				t.Fatalf("the runtime named only %d addresses", len(want.Sweep))
			}
			for _, w := range want.Sweep {
				got, ok := table.Lookup(w.PC - bias)
				if w.Frame.Function == "" { // the runtime takes the first name's offset, 0, for none
					w.Frame.Function, _ = stringAt(table.funcnametab, 0)
				}
				if w.Frame.File == "?" { // padding
					if ok {
						t.Fatalf("%#x is in padding, but gives %v", w.PC-bias, got)
					}
				} else if !ok || got.Start != w.Entry-bias || inTraceback(got.Frames)[0] != w.Frame {
					t.Fatalf("%#x gives %v, want %v", w.PC-bias, got, w)
				}
			}
			if fn, ok := table.Lookup(want.C - bias); c.tools != "" && (ok || want.C == 0) {
				t.Errorf("C code at %#x gives %v", want.C, fn)
			}
		})
	}
}

func TestSharedLibrary(t *testing.T) {
	need.Program(t, "gcc")
	f := open(t, build(t, "CGO_ENABLED=1", "-buildmode=c-shared"))
	symbols := must(f.Symbols())(t)
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "runtime.mallocgc" })
	if got := must(Load(nil, f))(t).entryOf(t, "runtime.mallocgc"); i < 0 || got != symbols[i].Value {
		t.Errorf("runtime.mallocgc is not at %#x", got)
	}
}

func TestBoundsAndFlags(t *testing.T) {
	f := open(t, build(t, "CGO_ENABLED=0"))
	table := must(Load(nil, f))(t)
	checked := 0
	for _, s := range must(f.Symbols())(t) {
		if elf.ST_TYPE(s.Info) != elf.STT_FUNC || s.Size == 0 || !strings.HasPrefix(s.Name, "runtime.") {
			continue
		}
		fn, ok := table.Lookup(s.Value)
		if !ok || fn.Start != s.Value || fn.Size != s.Size || fn.SPDelta != 0 {
			t.Fatalf("%s at %#x, of %d bytes, gives %+v", s.Name, s.Value, s.Size, fn)
		}
		if name := fn.Frames[len(fn.Frames)-1].Function; strings.HasSuffix(name, ".abi0") {
			t.Errorf("%s keeps its suffix", name)
		}
		if want, ok := map[string][2]bool{
			"runtime.goexit.abi0": {true, false}, "runtime.systemstack.abi0": {false, true}, "runtime.main": {false, false},
		}[s.Name]; ok {
			checked++
			fn, _ = table.Lookup(s.Value + s.Size*2/3)
			if got := [2]bool{fn.Top, fn.SwitchesStack}; got != want {
				t.Errorf("%s: Top and SwitchesStack are %v, want %v", s.Name, got, want)
			}
		}
	}
	if checked != 3 {
		t.Errorf("found %d of the 3 functions", checked)
	}
}

// Go's linker writes each SP delta to .debug_frame as well.
func TestSPDeltaMatchesReadelf(t *testing.T) {
	need.Program(t, "readelf")
	path := build(t, "CGO_ENABLED=0 GOARCH=amd64")
	table := must(Load(nil, open(t, path)))(t)
	deepest := uint64(0)
	for line := range strings.Lines(string(must(exec.Command("readelf", "--debug-dump=frames-interp", path).Output())(t))) {
		var pc, cfa uint64
		if _, err := fmt.Sscanf(line, "%x rsp+%d", &pc, &cfa); err != nil || pc == 0 {
			continue
		}
		fn, ok := table.Lookup(pc)
		if cfa == 0 && fn.SwitchesStack { // vfork has popped its return address
			continue
		}
		if !ok || fn.SPDelta+8 != cfa {
			t.Fatalf("%#x gives %+v; the CFA is SP+%d", pc, fn, cfa)
		}
		deepest = max(deepest, cfa)
	}
	if deepest < 256 {
		t.Errorf("readelf's largest frame is %d bytes", deepest)
	}
}

func TestDamagedProgram(t *testing.T) {
	path := build(t, "CGO_ENABLED=0")
	want, f := ask(t, path), open(t, path)
	m := must(findModule(image{File: f}))(t)
	original := must(os.ReadFile(path))(t)
	moduleAt, headerAt := bytes.Index(original, m.data[:moduleWords*wordSize]), bytes.Index(original, m.header)
	damaged := func(at int, with []byte) (*Table, error) {
		data := slices.Clone(original)
		copy(data[at:], with)
		return Load(nil, must(elf.NewFile(bytes.NewReader(data)))(t))
	}
	huge := binary.LittleEndian.AppendUint64(nil, 1<<40)

	for cause, c := range map[string]struct {
		at   int
		with []byte
	}{
		"unknown format":           {headerAt, []byte{0xf7}},
		"functions in a table":     {headerAt + headerFunctionCount*wordSize, huge},
		"was not found":            {moduleAt, huge},
		"over the limit":           {moduleAt + (modulePclntable+1)*wordSize, slices.Concat(huge, huge)},
		"not where the table says": {moduleAt + moduleText*wordSize, huge},
	} {
		if _, err := damaged(c.at, c.with); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}

	table := must(damaged(moduleAt+moduleFirstGoFunc*wordSize, make([]byte, (moduleWords-moduleFirstGoFunc)*wordSize)))(t)
	if fn, _ := table.Lookup(want.Calls[1]); !slices.Equal(inTraceback(fn.Frames), []Frame{{Function: "main.(*T).Run"}}) {
		t.Errorf("without inline trees, an inlined call gives %v", fn.Frames)
	}
	if fn, _ := table.Lookup(want.Calls[0]); !slices.Equal(inTraceback(fn.Frames), want.Stack[:1]) {
		t.Errorf("without inline trees, a plain call gives %v", fn.Frames)
	}
}

func TestNotGo(t *testing.T) {
	if table, err := Load(nil, open(t, "/bin/sh")); table != nil || err != nil {
		t.Errorf("got %v, %v", table, err)
	}
}

func BenchmarkGoCommand(b *testing.B) {
	f := open(b, must(exec.LookPath("go"))(b))
	table := must(Load(nil, f))(b)
	b.Run("Load", func(b *testing.B) {
		for b.Loop() {
			must(Load(nil, f))(b)
		}
		b.ReportMetric(float64(table.Bytes()), "bytes-held")
	})
	b.Run("Lookup", func(b *testing.B) {
		for pc := uint64(0); b.Loop(); pc += 4099 {
			table.Lookup(table.text + pc%uint64(table.end))
		}
	})
}
