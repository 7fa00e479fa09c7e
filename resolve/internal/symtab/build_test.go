package symtab

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

// build runs a shell script in a new directory, which it returns. $SRC is testdata.
func build(t testing.TB, script string, tools ...string) string {
	t.Helper()
	need.Programs(t, append(tools, "gcc", "strip")...)
	src, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "SRC="+src)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return cmd.Dir
}

const buildLib = `gcc -O2 -fno-toplevel-reorder -fno-builtin-free -fPIC -shared -Wl,--version-script="$SRC/lib.map" "$SRC/lib.c" -o lib.so `

const addMiniDebugInfo = `
	objcopy --only-keep-debug lib.so mini; objcopy -S -K private_loop mini; xz mini
	strip lib.so -o stripped.so; objcopy --add-section .gnu_debugdata=mini.xz stripped.so mini.so`

func read(t testing.TB, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func parse(t testing.TB, data []byte) *elf.File {
	t.Helper()
	f, err := Open(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func open(t testing.TB, path ...string) *elf.File {
	t.Helper()
	return parse(t, read(t, path...))
}

func load(t testing.TB, f, debug *elf.File) *Table {
	t.Helper()
	table, err := Load(nil, f, debug)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func (t *Table) entries() []entry {
	return slices.Concat(t.functions.Slice(0, t.functions.Len()), t.stubs.Slice(0, t.stubs.Len()))
}

// withoutSections does what sstrip does.
func withoutSections(data []byte) []byte {
	data = bytes.Clone(data)
	clear(data[40:48]) // e_shoff
	clear(data[60:64]) // e_shnum, e_shstrndx
	return data
}

// find returns a symbol as debug/elf reads it.
func find(t testing.TB, f *elf.File, name string) elf.Symbol {
	t.Helper()
	static, _ := f.Symbols()
	dynamic, _ := f.DynamicSymbols()
	for _, s := range append(static, dynamic...) {
		if s.Name == name && s.Section != elf.SHN_UNDEF {
			return s
		}
	}
	t.Fatalf("no symbol %s", name)
	return elf.Symbol{}
}

// expect checks the name of every byte in a range; "" is no name.
func expect(t *testing.T, table *Table, start, size uint64, want string) {
	t.Helper()
	if size == 0 {
		t.Fatalf("the range for %q is empty", want)
	}
	for vaddr := start; vaddr < start+size; vaddr++ {
		if got, ok := table.Lookup(vaddr); got.Name != want || ok != (want != "") {
			t.Errorf("%#x+%d is %q, want %q", start, vaddr-start, got.Name, want)
			return
		}
	}
}

func expectAll(t *testing.T, table *Table, truth *elf.File, names map[string]string) {
	t.Helper()
	for symbol, want := range names {
		s := find(t, truth, symbol)
		expect(t, table, s.Value, s.Size, want)
	}
}
