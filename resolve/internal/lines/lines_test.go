package lines

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/resolve/internal/symtab"
)

// agrees allows for what addr2line does differently: it takes physical names from symbols,
// leaves a name with no linkage name unqualified (GNU's puts the symbol there, if it is innermost),
// and joins a relative compile directory to itself.
func agrees(tool string, ours, theirs []Frame) bool {
	if ours == nil {
		return len(theirs) == 1 && theirs[0].Line == 0
	}
	if len(ours) != len(theirs) {
		return false
	}
	for i, our := range ours {
		their := theirs[i]
		sameFile := our.File == their.File || our.Line == 0 ||
			!filepath.IsAbs(our.File) && strings.HasSuffix(their.File, our.File)
		sameName := i == len(ours)-1 ||
			tool == gnu && i == 0 && their.Function == theirs[len(theirs)-1].Function ||
			our.Function == symtab.Demangle(strings.TrimPrefix(their.Function, "__GI_")) ||
			strings.HasSuffix("::"+our.Function, "::"+normalizeIntegerTypes(their.Function))
		if our.Line != their.Line || !sameFile || !sameName {
			return false
		}
	}
	return true
}

func compare(t *testing.T, tool, program string, vaddrs []uint64) [][]Frame {
	t.Helper()
	ours, theirs := lookup(t, Options{}, program, vaddrs), addr2line(t, tool, program, vaddrs)
	wrong, inlined := 0, 0
	for i := range vaddrs {
		if len(ours[i]) > 1 {
			inlined++
		}
		if !agrees(tool, ours[i], theirs[i]) {
			if wrong++; wrong <= 3 {
				t.Errorf("%#x:\nours %v\n%s %v", vaddrs[i], ours[i], tool, theirs[i])
			}
		}
	}
	if wrong > 0 || inlined == 0 {
		t.Errorf("of %d addresses, %d differ and %d are in inlined code", len(vaddrs), wrong, inlined)
	}
	return ours
}

// GNU addr2line 2.40 misreads DWARF 5: it takes file 0 for file 1, and knows neither rnglistx nor 64-bit DWARF.
const (
	gnu  = "addr2line"
	llvm = "llvm-addr2line"
)

func TestAgreesWithAddr2line(t *testing.T) {
	for _, c := range []struct{ command, tool string }{
		{"gcc -O2 -gdwarf-2 digest.c main.c", gnu},
		{"gcc -O2 -gdwarf-4 digest.c main.c", gnu},
		{"gcc -O2 -gdwarf-5 digest.c main.c", gnu},
		{"gcc -O2 -gdwarf-5 -gdwarf64 digest.c main.c", llvm},
		{"gcc -O2 -gdwarf-4 -flto digest.c main.c", gnu},
		{"gcc -O2 -gdwarf-5 -flto digest.c main.c", llvm},
		{"g++ -O2 -gdwarf-4 shop.cc", gnu},
		{"g++ -O2 -gdwarf-5 shop.cc", llvm},
		{"g++ -O2 -gdwarf-5 -flto shop.cc", llvm},
		{"clang++ -O2 -gdwarf-5 -ffunction-sections shop.cc", llvm},
		{"rustc -O -g -Cdwarf-version=4 words.rs", gnu},
		{"rustc -O -g -Cdwarf-version=5 words.rs", llvm},
	} {
		t.Run(c.command, func(t *testing.T) {
			t.Parallel()
			program := build(t, c.command)
			vaddrs := instructions(t, program)
			plain := compare(t, c.tool, program, vaddrs)
			for _, method := range []string{"zlib", "zlib-gnu", "zstd"} {
				run(t, "", "objcopy", "--only-keep-debug", "--compress-debug-sections="+method, program, program+method)
				if !reflect.DeepEqual(lookup(t, Options{}, program+method, vaddrs), plain) {
					t.Errorf("a debug file compressed with %s gives other frames", method)
				}
				if !reflect.DeepEqual(lookup(t, Options{Cache: new(Cache)}, program+method, vaddrs), plain) {
					t.Errorf("a cached debug file compressed with %s gives other frames", method)
				}
			}
		})
	}
}

func TestAgreesWithAddr2lineOnLibc(t *testing.T) {
	t.Parallel()
	library, debug := libc(t)
	compare(t, llvm, debug, sample(instructions(t, library), 5000))
}

func functions(frames [][]Frame) (inlined, physical map[string]bool) {
	inlined, physical = map[string]bool{}, map[string]bool{}
	for _, stack := range frames {
		for i, frame := range stack {
			if i < len(stack)-1 {
				inlined[frame.Function] = true
			} else {
				physical[frame.Function] = true
			}
		}
	}
	return inlined, physical
}

func TestKnownFramesInAnyOrder(t *testing.T) {
	program := build(t, "gcc -O2 -g -shared digest.c")
	vaddrs := instructions(t, program)
	dir, _ := filepath.Abs("testdata")
	want := []Frame{
		{Function: "rotate", File: dir + "/include/mix.h", Line: 4, StartLine: 3},
		{Function: "mix", File: dir + "/include/mix.h", Line: 8, StartLine: 7},
		{Function: "digest", File: dir + "/digest.c", Line: 6, StartLine: 3},
	}
	i := slices.IndexFunc(lookup(t, Options{}, program, vaddrs), func(got []Frame) bool { return slices.Equal(got, want) })
	if i < 0 {
		t.Fatalf("no instruction has the frames %v", want)
	}
	got := lookup(t, Options{}, program, []uint64{^uint64(0), vaddrs[i], 0, vaddrs[i]})
	if !reflect.DeepEqual(got, [][]Frame{nil, want, nil, want}) {
		t.Errorf("got %v", got)
	}
}

func TestNoDebugInformation(t *testing.T) {
	program := build(t, "gcc -O2 -shared digest.c")
	if Has(open(t, program)) || Has(open(t, build(t, "gcc -g -c digest.c"))) {
		t.Error("Has accepts a file without DWARF, or one that is not relocated")
	}
	if got := lookup(t, Options{}, program, instructions(t, program)[:1]); len(got) != 1 || got[0] != nil {
		t.Errorf("got %v", got)
	}
}

func TestDiscardedFunctionsCoverNothing(t *testing.T) {
	for _, compiler := range []string{"gcc -gdwarf-4", "gcc -gdwarf-5", "gcc -g -fuse-ld=gold", "gcc -g -fuse-ld=lld",
		"clang -gdwarf-4", "clang -gdwarf-5 -fuse-ld=lld"} {
		t.Run(compiler, func(t *testing.T) {
			t.Parallel()
			program := build(t, compiler+" -O1 -DDISCARD -pie -fPIE -ffunction-sections -Wl,--gc-sections main.c digest.c")
			frames := lookup(t, Options{}, program, instructions(t, program))
			if _, physical := functions(frames); !reflect.DeepEqual(physical, map[string]bool{"main": true, "digest": true}) {
				t.Errorf("functions: %v", physical)
			}
			for _, stack := range frames {
				if n := len(stack); n > 0 && stack[n-1].Function == "main" && stack[n-1].Line > 0 && stack[n-1].Line < 16 &&
					strings.HasSuffix(stack[n-1].File, "main.c") {
					t.Fatalf("main has a line of the discarded function: %v", stack)
				}
			}
		})
	}
}

func TestInlinedNamesAreThoseOfSymbols(t *testing.T) {
	for _, compiler := range []string{"g++ -gdwarf-4", "g++ -gdwarf-5", "clang++ -gdwarf-5"} {
		t.Run(compiler, func(t *testing.T) {
			t.Parallel()
			program := build(t, compiler+" -O1 shop.cc")
			symbols, err := symtab.Load(nil, open(t, program), nil)
			if err != nil {
				t.Fatal(err)
			}
			vaddrs := instructions(t, program)
			frames := lookup(t, Options{}, program, vaddrs)
			unaided, _ := functions(frames)
			aided, _ := functions(lookup(t, Options{Symbol: symbols.Lookup}, program, vaddrs))
			checked := map[string]bool{}
			for i, stack := range frames {
				if len(stack) != 1 || !strings.HasSuffix(stack[0].File, "shop.cc") || stack[0].Line > 38 || stack[0].Function == "main" {
					continue
				}
				symbol, ok := symbols.Lookup(vaddrs[i])
				name := symbol.Name
				if !ok || stack[0].Line == 0 || checked[name] {
					continue
				}
				checked[name] = true
				if isLambda := stack[0].Line == 38; !aided[name] || !unaided[name] && !isLambda {
					t.Errorf("no inlined frame is named %q; DWARF alone gives %q", name, stack[0].Function)
				}
			}
			if len(checked) != 9 {
				t.Errorf("want the 9 functions that are both inlined and not, got %v", checked)
			}
		})
	}
}

func TestDwz(t *testing.T) {
	t.Parallel()
	original, err := os.ReadFile(build(t, "g++ -O2 -g shop.cc"))
	if err != nil {
		t.Fatal(err)
	}
	for name, flags := range map[string][]string{"GNU alt file": nil, "supplementary file": {"--dwarf-5"}} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			program, twin, alt := dir+"/program", dir+"/twin", dir+"/alt"
			for _, path := range []string{program, twin} {
				if err := os.WriteFile(path, original, 0o700); err != nil {
					t.Fatal(err)
				}
			}
			vaddrs := instructions(t, program)
			want := lookup(t, Options{}, program, vaddrs)
			run(t, "", append([]string{"dwz", "-m", alt, program, twin}, flags...)...)

			link, ok := AltLink(open(t, program))
			if !ok || link.Path != alt || !link.Matches(open(t, alt)) || link.Matches(open(t, twin)) {
				t.Fatalf("link: %v, %v", link, ok)
			}
			if !reflect.DeepEqual(lookup(t, Options{Alt: open(t, alt)}, program, vaddrs), want) {
				t.Error("dwz changed the frames")
			}
			without := lookup(t, Options{}, program, vaddrs)
			if reflect.DeepEqual(without, want) {
				t.Error("the alt file holds no names")
			}
			if !reflect.DeepEqual(lookup(t, Options{Alt: open(t, twin)}, program, vaddrs), without) {
				t.Error("the wrong alt file was used")
			}
			for i, stack := range without {
				for j, frame := range stack {
					if j == len(stack)-1 && frame.Function == "" {
						frame.Function = want[i][len(want[i])-1].Function
					}
					same := func(w Frame) bool {
						return w.Function == frame.Function && w.File == frame.File && w.Line == frame.Line
					}
					if !slices.ContainsFunc(want[i], same) {
						t.Fatalf("%#x without the alt file: %v is not among %v", vaddrs[i], frame, want[i])
					}
				}
			}
		})
	}
}

func TestStampTellsAChangedSource(t *testing.T) {
	source, _ := filepath.Abs("testdata/digest.c")
	program := build(t, "clang -O2 -gdwarf-5 -shared digest.c")
	stamps, err := Options{}.Stamps(t.Context(), open(t, program), instructions(t, program))
	if err != nil || len(stamps) != 2 {
		t.Fatalf("want stamps of digest.c and mix.h, got %v, %v", stamps, err)
	}
	info, err := os.Stat(source)
	if err != nil {
		t.Fatal(err)
	}
	size, modified := uint64(info.Size()), uint64(info.ModTime().Unix())
	for _, c := range []struct {
		stamp   Stamp
		path    string
		differs bool
	}{
		{stamps[source], source, false},
		{stamps[source], "testdata/main.c", true},
		{Stamp{}, source, false},
		{Stamp{size: size, modified: 1}, source, false},
		{Stamp{size: size + 1}, source, true},
		{Stamp{modified: modified}, source, false},
		{Stamp{modified: modified + 1}, source, true},
	} {
		file, err := os.Open(c.path)
		if err != nil {
			t.Fatal(err)
		}
		if differs, err := c.stamp.Differs(file); differs != c.differs || err != nil {
			t.Errorf("%v against %s: %v, %v", c.stamp, c.path, differs, err)
		}
		file.Close()
	}
}

func TestLongNamesLoseTheirTemplateArguments(t *testing.T) {
	long := "<std::pair<" + strings.Repeat("x", maxName) + ", int> >"
	for name, want := range map[string]string{
		"ns::Box<int>::get":                      "ns::Box<int>::get",
		"ns::Box" + long + "::get" + long:        "ns::Box::get",
		"ns::Box" + long + "::operator<":         "ns::Box::operator<",
		"ns::Box" + long + "::operator->":        "ns::Box::operator->",
		"ns::Box" + long + "::operator<<":        "ns::Box::operator<<",
		"ns::Box" + long + "::operator()" + long: "ns::Box::operator()",
	} {
		if got := shorten(name); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
