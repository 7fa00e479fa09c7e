package symtab

import (
	"bytes"
	"debug/elf"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/proffs/proffs/resolve/internal/spill"

	"github.com/proffs/proffs/testdata/need"
)

func TestSourcesOfNames(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string]string{"ld": "-Wl,--hash-style=gnu", "lld": "-fuse-ld=lld -Wl,--hash-style=sysv"} {
		t.Run(name, func(t *testing.T) {
			dir := build(t, buildLib+"-Wl,--build-id=0x0123456789abcdef "+flags+addMiniDebugInfo+`
				objcopy --only-keep-debug lib.so lib.debug; strip -x lib.so -o globals.so`, "ld.lld", "xz")
			full, stripped := open(t, dir, "lib.so"), open(t, dir, "stripped.so")
			for _, c := range []struct {
				name     string
				f, debug *elf.File
				private  string
			}{
				{"symtab", full, nil, "private_loop"},
				{"stripped", stripped, nil, ""},
				{"locals stripped", open(t, dir, "globals.so"), nil, ""},
				{"no sections", parse(t, withoutSections(read(t, dir, "lib.so"))), nil, ""},
				{"debug file", stripped, open(t, dir, "lib.debug"), "private_loop"},
				{"MiniDebugInfo", open(t, dir, "mini.so"), nil, "private_loop"},
			} {
				t.Run(c.name, func(t *testing.T) {
					table := load(t, c.f, c.debug)
					expectAll(t, table, full, map[string]string{
						"exported": "exported", "private_loop": c.private, "__lib_allocate": "allocate",
						"__versioned_impl": "versioned", "calls_getpid": "calls_getpid", "calls_free": "calls_free",
					})
					if table.Stripped() != (c.private == "") || table.Skipped() != nil {
						t.Errorf("Stripped() = %v, Skipped() = %v", table.Stripped(), table.Skipped())
					}
					if id := BuildID(c.f); id != "0123456789abcdef" {
						t.Errorf("build id %q", id)
					}
				})
			}
			expectAll(t, load(t, full, nil), full, map[string]string{"split.cold": "split"})
		})
	}
}

func TestShapes(t *testing.T) {
	t.Parallel()
	for _, bits := range []string{"-m64", "-m32"} {
		dir := build(t, `gcc `+bits+` -shared -nostdlib -Wl,--build-id=none "$SRC/shapes.s" -o full.so; strip full.so -o stripped.so`)
		f := open(t, dir, "full.so")
		if id := BuildID(f); id != "" {
			t.Errorf("build id %q in a file with none", id)
		}
		full, stripped := load(t, f, nil), load(t, open(t, dir, "stripped.so"), nil)
		at := find(t, f, "base").Value
		for _, span := range []struct {
			size           uint64
			full, stripped string
		}{
			{16, "base", "base"}, {16, "", ""},
			{16, "outer", "outer"}, {16, "inner", "inner"}, {24, "outer", "outer"}, {24, "straddler", "straddler"}, {16, "", ""},
			{16, "unsized", ""}, {16, "label", ""}, {16, "", ""},
			{8, "framed", ""}, {8, "", ""}, {16, "frameless", ""}, {16, "", ""}, {16, "last", ""}, {64, "", ""},
		} {
			expect(t, full, at, span.size, span.full)
			expect(t, stripped, at, span.size, span.stripped)
			at += span.size
		}
	}
}

func TestOverlapsAgainstLinearSearch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var all []entry
		index := functionIndex{entries: spill.NewIndexBuilder(nil, 0, startOf)}
		for start := range uint64(100) {
			if random.IntN(4) == 0 {
				e := entry{start: start, size: 1 + random.Uint32N(30)}
				all = append(all, e)
				index.add(slices.Repeat([]entry{e}, 1+random.IntN(5)), e.size)
			}
		}
		table := &Table{functions: index.entries.Finish()}
		for vaddr := range uint64(140) {
			var want entry
			for _, e := range all {
				if e.start <= vaddr && vaddr < e.start+uint64(e.size) {
					want = e
				}
			}
			if got, _ := table.function(vaddr); got.start != want.start || got.size != want.size {
				t.Fatalf("%d in %v: got %v, want %v", vaddr, all, got, want)
			}
		}
	}
}

func TestLanguages(t *testing.T) {
	t.Parallel()
	rust := []string{"cart::main", "cart::Cart::total", "<cart::Cart as core::ops::drop::Drop>::drop"}
	for _, c := range []struct {
		tool, args string
		want       []string
	}{
		{"g++", `"$SRC/cart.cc" -o prog`, []string{
			"std::vector<int>::push_back", "std::map<std::string, int>::operator[]", "shop::Cart::label", "shop::Cart::Cart",
			"shop::Cart::total<long>", "shop::Cart::total<long>::{lambda()#1}::operator()", "operator new@plt",
			"std::vector<int>::push_back(int const&)", "shop::Cart::total<long>(long)", "operator new(unsigned long)@plt",
		}},
		{"rustc", `"$SRC/cart.rs" -o prog`, rust},
		{"rustc", `-C symbol-mangling-version=v0 "$SRC/cart.rs" -o prog`, rust},
		{"go", `build -o prog "$SRC/cold.go"`, []string{"main.cold", "main.main", "runtime.goexit"}},
	} {
		t.Run(c.tool, func(t *testing.T) {
			t.Parallel()
			table := load(t, open(t, build(t, c.tool+" "+c.args, c.tool), "prog"), nil)
			names := map[string]bool{}
			for _, e := range table.entries() {
				s, _ := table.Lookup(e.start)
				names[s.Name], names[s.Signature()] = true, true
				if isMangled(s.Name) {
					t.Errorf("%s is still mangled", s.Name)
				}
			}
			for _, name := range c.want {
				if !names[name] {
					t.Errorf("no function is named %s", name)
				}
			}
		})
	}
}

func compilerFile(t testing.TB, flag string) *elf.File {
	t.Helper()
	path, err := exec.Command(need.Program(t, "g++"), flag).Output()
	if err != nil {
		t.Fatal(err)
	}
	f, err := elf.Open(strings.TrimSpace(string(path)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

func libcWithDebugFile(t *testing.T) (libc, debug *elf.File) {
	libc = compilerFile(t, "-print-file-name=libc.so.6")
	id := BuildID(libc)
	debug, err := elf.Open("/usr/lib/debug/.build-id/" + id[:2] + "/" + id[2:] + ".debug")
	need.That(t, err == nil, "libc6-dbg")
	t.Cleanup(func() { debug.Close() })
	return libc, debug
}

func TestAliasesInLibc(t *testing.T) {
	t.Parallel()
	libc, debug := libcWithDebugFile(t)
	names := map[string]string{}
	for _, name := range strings.Fields("malloc free calloc realloc read write puts printf fwrite strchr memcmp lseek clock_gettime pthread_mutex_lock") {
		names[name] = name
	}
	expectAll(t, load(t, libc, nil), libc, names)
	table := load(t, libc, debug)
	expectAll(t, table, libc, names)
	expectAll(t, table, debug, map[string]string{"_int_malloc": "_int_malloc"})
}

func TestOwnVDSO(t *testing.T) {
	var image []byte
	for line := range strings.Lines(string(read(t, "/proc/self/maps"))) {
		if !strings.HasSuffix(line, "[vdso]\n") {
			continue
		}
		from, to, _ := strings.Cut(strings.Fields(line)[0], "-")
		start, _ := strconv.ParseInt(from, 16, 64)
		end, _ := strconv.ParseInt(to, 16, 64)
		memory, err := os.Open("/proc/self/mem")
		if err != nil {
			t.Fatal(err)
		}
		defer memory.Close()
		if image, err = io.ReadAll(io.NewSectionReader(memory, start, end-start)); err != nil {
			t.Fatal(err)
		}
	}
	f := parse(t, image)
	expectAll(t, load(t, f, nil), f, map[string]string{"__vdso_clock_gettime": "clock_gettime"})
	if dynamic, err := readDynamicSymbols(nil, f); err != nil || !isVDSO(dynamic) {
		t.Errorf("the vdso is not recognised: %v", err)
	}
}

func TestVDSOBodies(t *testing.T) {
	t.Parallel()
	dir := build(t, `gcc -shared -nostdlib -Wl,-soname=linux-vdso.so.1 "$SRC/vdso.s" -o full.so; strip full.so -o vdso.so`)
	truth, image := open(t, dir, "full.so"), read(t, dir, "vdso.so")
	own := find(t, truth, "own").Value
	table := load(t, parse(t, image), nil)
	expect(t, table, own, 16, "clock_gettime")
	expect(t, table, own+16, 48, "") // shared by two wrappers, or reached only sometimes

	library := bytes.ReplaceAll(image, []byte("linux-vdso"), []byte("other-code"))
	expect(t, load(t, parse(t, library), nil), own, 16, "")
}

func BenchmarkLoadCC1plus(b *testing.B) {
	f := compilerFile(b, "-print-prog-name=cc1plus")
	b.ReportAllocs()
	var table *Table
	for b.Loop() {
		table = load(b, f, nil)
	}
	b.ReportMetric(float64(table.functions.Len()), "symbols")
}

func BenchmarkFirstLookupCC1plus(b *testing.B) {
	table := load(b, compilerFile(b, "-print-prog-name=cc1plus"), nil)
	for i := 0; b.Loop(); i++ {
		clear(table.known)
		table.Lookup(table.functions.At(i % table.functions.Len()).start)
	}
}
