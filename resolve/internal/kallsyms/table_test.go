package kallsyms

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/testdata/need"
)

const kernel, modules = 0xffffffff81000000, 0xffffffffc0000000

func mustLoad(t testing.TB, table *Table) *Table {
	t.Helper()
	if err := table.Load(); errors.Is(err, errHidden) && table.proc == "/proc" {
		need.That(t, false, "the right to see kernel addresses")
	} else if err != nil {
		t.Fatal(err)
	}
	return table
}

// fixture loads a copy of testdata in place of /proc.
func fixture(t *testing.T) *Table {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"kallsyms", "modules"} {
		rewrite(t, filepath.Join("testdata", name), filepath.Join(dir, name), "^$", "")
	}
	return mustLoad(t, &Table{proc: dir, bpfSizes: func() map[uint64]uint64 { return map[uint64]uint64{modules + 0x30010: 0x100} }})
}

func rewrite(t *testing.T, from, to, pattern, replacement string) {
	t.Helper()
	text, err := os.ReadFile(from)
	if err == nil {
		err = os.WriteFile(to, regexp.MustCompile(pattern).ReplaceAll(text, []byte(replacement)), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func edit(t *testing.T, table *Table, file, pattern, replacement string) {
	t.Helper()
	path := filepath.Join(table.proc, file)
	rewrite(t, path, path, pattern, replacement)
}

// expect checks the name of every address in [from, to); "" is no name.
func expect(t *testing.T, table *Table, from, to uint64, want string) {
	t.Helper()
	for addr := from; addr < to; addr++ {
		if got, ok := table.Lookup(addr); got != want || ok != (want != "") {
			t.Errorf("%#x is %q, want %q", addr, got, want)
			return
		}
	}
}

func TestExtents(t *testing.T) {
	table := fixture(t)
	expect(t, table, 0, 16, "")
	expect(t, table, kernel-16, kernel, "")
	expect(t, table, kernel+0x2000000, kernel+0x2000100, "")
	type span struct {
		end  uint64
		name string
	}
	for base, spans := range map[uint64][]span{
		kernel: {
			{0x100, "startup_64"}, {0x200, "schedule"}, {0x300, "parse"}, {0x400, "__x64_sys_sync"}, {0x500, "memcpy"},
			{0x600, ""}, {0x700, "kernel::print"}, {0x2800, "last_function"}, {0x4000, ""},
		},
		modules: {
			{0x1800, "disk_first"}, {0x2000, "disk_last"}, {0x10000, ""}, {0x11000, "net_only"}, {0x20000, ""},
			{0x21000, "ftrace_trampoline"}, {0x30010, ""}, {0x30110, "bpf_prog_0123_sized"}, {0x30210, ""},
			{0x30240, "bpf_prog_4567_unsized"}, {0x31000, ""},
		},
	} {
		var from uint64
		for _, s := range spans {
			expect(t, table, base+from, base+s.end, s.name)
			from = s.end
		}
	}
}

func TestReload(t *testing.T) {
	table := fixture(t)
	table.Add(modules+0x30210, 0x80, "bpf_prog_4567_unsized")
	table.Add(modules+0x40000, 0x80, "unlisted")
	edit(t, table, "modules", " 0 - ", " 3 - ")
	if table.Stale() {
		t.Error("stale after a change of use count")
	}
	edit(t, table, "modules", "net 16384.*\n", "")
	edit(t, table, "kallsyms", ".*(net_only|_sized).*\n", "")
	if !table.Stale() {
		t.Error("not stale after a module left")
	}
	if mustLoad(t, table).Stale() {
		t.Error("stale after Load")
	}
	expect(t, table, modules+0x10000, modules+0x10010, "")
	expect(t, table, modules+0x30010, modules+0x30020, "")
	expect(t, table, modules+0x30210, modules+0x30290, "bpf_prog_4567_unsized")
	expect(t, table, modules+0x40000, modules+0x40080, "unlisted")
}

func TestFailedLoadExplainsAndChangesNothing(t *testing.T) {
	for replacement, want := range map[string][]string{
		"0000000000000000": {"kernel.kptr_restrict", "CAP_SYSLOG"},
		"not hexadecimal!": {"malformed"},
	} {
		table := fixture(t)
		edit(t, table, "kallsyms", "[0-9a-f]{16}", replacement)
		for _, word := range want {
			if err := table.Load(); err == nil || !strings.Contains(err.Error(), word) {
				t.Errorf("got %v, want an error with %q", err, word)
			}
		}
		expect(t, table, kernel, kernel+1, "startup_64")
	}
}

func TestAddAndRemoveAgainstAModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	table, model := New(), map[uint64]dynamicSymbol{}
	for step := range 1000 {
		g := dynamicSymbol{start: random.Uint64N(100), size: random.Uint64N(12), name: strconv.Itoa(step)}
		if random.IntN(3) == 0 {
			table.Remove(g.start)
			delete(model, g.start)
		} else if table.Add(g.start, g.size, g.name); g.size > 0 {
			for start, old := range model {
				if start < g.start+g.size && g.start < start+old.size {
					delete(model, start)
				}
			}
			model[g.start] = g
		}
		var names [120]string
		for start, g := range model {
			for addr := start; addr < start+g.size; addr++ {
				names[addr] = g.name
			}
		}
		for addr, want := range names {
			expect(t, table, uint64(addr), uint64(addr)+1, want)
		}
	}
}

func TestThisKernel(t *testing.T) {
	table := mustLoad(t, New())
	text, err := os.ReadFile("/proc/kallsyms")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"schedule": "schedule", "vfs_read": "vfs_read", "_etext": ""} {
		at := bytes.Index(text, []byte(" T "+name+"\n"))
		addr, err := strconv.ParseUint(string(text[max(at-16, 0):max(at, 0)]), 16, 64)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		expect(t, table, addr, addr+8, want)
	}
}

func TestAskingAgreesWithTheList(t *testing.T) {
	listed, asked := mustLoad(t, New()), New()
	defer asked.Close()
	asked.AllowBPF()
	need.That(t, mustLoad(t, asked).asker != nil, "CAP_BPF, CAP_PERFMON and Linux 5.13")
	compared, differing := 0, map[string]string{}
	for i, f := range listed.functions {
		want, _ := listed.Lookup(f.start)
		if i%20 != 0 && !strings.HasSuffix(want, "_sys_getpid") && !strings.HasSuffix(want, "_sys_sched_yield") {
			continue
		}
		compared++
		for _, addr := range []uint64{f.start, f.start + uint64(f.size) - 1} {
			if got, _ := asked.Lookup(addr); got != want {
				differing[want] = got
			}
		}
	}
	// A few functions have two names, of which neither is the better.
	if len(differing) > compared/200 || differing["__x64_sys_getpid"]+differing["__x64_sys_sched_yield"] != "" {
		t.Errorf("of %d functions, these differ: %v", compared, differing)
	}
	expect(t, asked, 0x1000, 0x1010, "")
	if asked.Bytes() > listed.Bytes()/3 {
		t.Errorf("a twentieth of the functions take %d bytes, and all %d", asked.Bytes(), listed.Bytes())
	}
}

func TestHiddenAddressesAreNotAskedFor(t *testing.T) {
	table := fixture(t)
	table.AllowBPF()
	edit(t, table, "kallsyms", "[0-9a-f]{16}", "0000000000000000")
	if err := table.Load(); !errors.Is(err, errHidden) || table.asker != nil {
		t.Errorf("got %v, and the asker %v", err, table.asker)
	}
}

// The program is loaded but attached to nothing, and goes with its descriptor.
func TestRealBPFProgramHasItsSize(t *testing.T) {
	const clearR0, exit, randomNumber = 0xb7, 0x95, 0x85 | 7<<32
	var code []uint64
	for range 100 {
		code = append(code, randomNumber)
	}
	code = append(code, clearR0, exit)
	request := struct {
		kind, count uint32
		code        *uint64
		license     *byte
		_           [24]byte
		name        [16]byte
	}{kind: unix.BPF_PROG_TYPE_SOCKET_FILTER, count: uint32(len(code)), code: &code[0], license: unsafe.StringData("MIT\x00")}
	name := "proffs_" + strconv.Itoa(os.Getpid())
	copy(request.name[:], name)
	fd, ok := bpf(unix.BPF_PROG_LOAD, &request)
	need.That(t, ok, "CAP_BPF and a kernel with bpf(2)")
	defer unix.Close(fd)
	table := mustLoad(t, New())
	for _, g := range table.dynamic {
		if strings.HasSuffix(g.name, name) {
			expect(t, table, g.start, g.start+400, g.name) // a call takes at least four bytes
			defer table.Close()
			table.AllowBPF()
			mustLoad(t, table)
			expect(t, table, g.start, g.start+400, g.name)
			return
		}
	}
	need.That(t, false, "a kernel that lists BPF programs, with the BPF JIT and net.core.bpf_jit_kallsyms=1")
}

func FuzzParse(f *testing.F) {
	symbols, _ := os.ReadFile("testdata/kallsyms")
	loaded, _ := os.ReadFile("testdata/modules")
	f.Add(symbols, string(loaded))
	f.Fuzz(func(t *testing.T, symbols []byte, loaded string) {
		list, err := parse(bytes.NewReader(symbols))
		if err != nil {
			return
		}
		functions, _ := list.functions(parseModules(loaded))
		var end uint64
		for _, f := range functions {
			if f.start < end || f.size == 0 {
				t.Fatalf("%+v is empty or starts before %#x", f, end)
			}
			end = f.start + uint64(f.size)
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	b.ReportAllocs()
	table := New()
	for b.Loop() {
		mustLoad(b, table)
	}
	b.ReportMetric(float64(table.Bytes()), "B-held")
	b.ReportMetric(float64(len(table.functions)), "functions")
}

// BenchmarkParse is Load without the kernel's time to write the text.
func BenchmarkParse(b *testing.B) {
	mustLoad(b, New())
	text, err := os.ReadFile("/proc/kallsyms")
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		list, err := parse(bytes.NewReader(text))
		if err != nil {
			b.Fatal(err)
		}
		list.functions(nil)
	}
}
