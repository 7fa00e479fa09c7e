package symtab

import (
	"fmt"
	"strings"
	"testing"
)

// signatures maps each function's Signature to its Symbol.
func signatures(table *Table) map[string]Symbol {
	symbols := map[string]Symbol{}
	for _, e := range table.functions.Slice(0, table.functions.Len()) {
		s, _ := table.Lookup(e.start)
		symbols[s.Signature()] = s
	}
	return symbols
}

func TestFoldedC(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ compiler, linker string }{{"clang", "lld"}, {"gcc -fno-ipa-icf", "gold"}} {
		t.Run(c.linker, func(t *testing.T) {
			dir := build(t, `echo 'V1 { global: versioned; };' >map
				`+c.compiler+` -O1 -fPIC -shared -ffunction-sections -fuse-ld=`+c.linker+` -Wl,--icf=all,--version-script=map "$SRC/folded.c" -o lib.so
				objcopy --only-keep-debug lib.so lib.debug; strip -R .comment lib.so -o stripped.so`, "clang", "ld."+c.linker)
			full, stripped := open(t, dir, "lib.so"), open(t, dir, "stripped.so")
			want := map[string]string{
				"hot": "cold|hot", "e": "_a|b|c|…", "parse": "parse|parse_fast", "discard": "discard|release",
				"allocate": "allocate", "find": "find", "versioned_new": "versioned",
			}
			if c.linker == "gold" {
				want["e"] = "_a|b|d|…" // it drops the symbol of a folded static function, which package lines finds in DWARF
			}
			expectAll(t, load(t, full, nil), full, want)
			expectAll(t, load(t, stripped, open(t, dir, "lib.debug")), full, want)
			want["e"] = "_a|b|d|…" // c is static
			table := load(t, stripped, nil)
			expectAll(t, table, full, want)
			for name, s := range signatures(table) {
				if s.Shared != strings.Contains(name, "|") {
					t.Errorf("%s: Shared is %v", name, s.Shared)
				}
			}
		})
	}
}

func TestFoldedMangledNames(t *testing.T) {
	t.Parallel()
	type function struct {
		signature, name string
		shared          bool
	}
	methods := []function{{"Cart::count(long)|Cart::total(long)", "Cart::count|Cart::total", true}, {"Cart::Cart(long)", "Cart::Cart", false}}
	overloads := append(methods, function{"weigh(long long)|weigh(long)", "weigh", true})
	rust := []function{{"folded::cold|folded::hot", "folded::cold|folded::hot", true}, {"folded::alone", "folded::alone", false}}
	const cxx = ` -O2 -shared -fPIC -fno-semantic-interposition -ffunction-sections "$SRC/folded.cc" -o lib.so`
	const rustc = `rustc -O --emit=obj --crate-type=lib "$SRC/folded.rs" `
	for script, want := range map[string][]function{
		"clang++ -fuse-ld=lld -Wl,--icf=all" + cxx:                        overloads,
		"g++ -fuse-ld=gold -Wl,--icf=all -fno-ipa-icf" + cxx:              overloads,
		"g++ -fuse-ld=bfd" + cxx:                                          methods,
		rustc + "; gcc -shared folded.o -o lib.so":                        rust,
		rustc + "-Csymbol-mangling-version=v0; gcc -shared *.o -o lib.so": rust,
		// As the note on folded code advises.
		"env RUSTC_BOOTSTRAP=1 " + rustc + "-Zmerge-functions=disabled; gcc -shared *.o -o lib.so": {{"folded::hot", "folded::hot", false}},
	} {
		got := signatures(load(t, open(t, build(t, script, strings.Fields(script)[0], "ld.lld", "ld.gold"), "lib.so"), nil))
		for _, f := range want {
			if s := got[f.signature]; s.Name != f.name || s.Shared != f.shared {
				t.Errorf("%s: %s is %q, and Shared is %v", script, f.signature, s.Name, s.Shared)
			}
		}
	}
}

// GCC folds static functions itself. GNU ld folds nothing, so there exported names are aliases, however unlike.
func TestFoldedByGCC(t *testing.T) {
	t.Parallel()
	f := open(t, build(t, `gcc -O2 -shared -fPIC -fuse-ld=bfd -o lib.so -xc - <<-END
		#define SPIN(name) __attribute__((noinline)) static long name(volatile long n) { while (n) n--; return n; }
		SPIN(hot) SPIN(cold)
		long both(long n) { return hot(n) + cold(n + 1); }
		long sum(long) __attribute__((alias("both")));
		END`), "lib.so")
	expectAll(t, load(t, f, nil), f, map[string]string{"hot": "cold|hot", "both": "sum"})
}

func TestManyAndLongFoldedNames(t *testing.T) {
	t.Parallel()
	var source strings.Builder
	for i := range 3 * maxSharers {
		fmt.Fprintf(&source, "long f%03d(void) { return 1; }\n", i)
	}
	long := strings.Repeat("x", maxName-10)
	fmt.Fprintf(&source, "long a%s(void) { return 2; } long b%[1]s(void) { return 2; }\n", long)
	f := open(t, build(t, "gcc -shared -ffunction-sections -fuse-ld=lld -Wl,--icf=all -o lib.so -xc - <<END\n"+source.String()+"END", "ld.lld"), "lib.so")
	table := load(t, f, nil)
	expectAll(t, table, f, map[string]string{"f100": "f000|f001|f002|…"})
	if s, _ := table.Lookup(find(t, f, "a"+long).Value); len(s.Name) > maxName || !strings.Contains(s.Name, "x...|bx") {
		t.Errorf("got %d bytes: %s", len(s.Name), s.Name)
	}
}

func TestLibcHasOnlyAliases(t *testing.T) {
	t.Parallel()
	libc, debug := libcWithDebugFile(t)
	static := build(t, `echo 'int main() {}' | gcc -xc - -static -fuse-ld=lld -Wl,-u,printf,-u,pthread_create -o program`, "ld.lld")
	for _, table := range []*Table{load(t, libc, debug), load(t, open(t, static, "program"), nil)} {
		for name, s := range signatures(table) {
			if s.Shared {
				t.Errorf("%s is taken for folded code", name)
			}
		}
	}
}
