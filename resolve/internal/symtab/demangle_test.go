package symtab

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

func demangleCases() map[string]string {
	return map[string]string{
		"malloc":    "malloc",
		"main.cold": "main.cold",
		"_Zebra":    "_Zebra",
		"_Run":      "_Run",

		"_ZNSt6vectorIiSaIiEE9push_backERKi":                            "std::vector<int>::push_back",
		"_ZNSt3__16vectorIiNS_9allocatorIiEEE9push_backERKi":            "std::vector<int>::push_back",
		"_ZNSt6vectorIS_IiSaIiEESaIS1_EE5clearEv":                       "std::vector<std::vector<int>>::clear",
		"_ZNSt6vectorIi4PoolIiEE5clearEv":                               "std::vector<int, Pool<int>>::clear",
		"_ZNSt3setIiSt7greaterIiESaIiEE5clearEv":                        "std::set<int, std::greater<int>>::clear",
		"_ZNSt3setIiSt4lessIvESaIiEE5clearEv":                           "std::set<int, std::less<void>>::clear",
		"_ZN3app6vectorIiSaIiEE5clearEv":                                "app::vector<int, std::allocator<int>>::clear",
		"_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE5clearEv": "std::string::clear",
		"_ZNSt7__cxx1112basic_stringIwSt11char_traitsIwESaIwEE5clearEv": "std::basic_string<wchar_t>::clear",
		"_ZNK4shop4Cart5labelB5cxx11Ev":                                 "shop::Cart::label",
		"_Z3maxIiET_S0_S0_":                                             "max<int>",
		"_Z5parsei.isra.0.cold":                                         "parse",
		"_Znwm@@GLIBCXX_3.4":                                            "operator new",
		"_ZThn8_N4shop4Cart5totalEi":                                    "non-virtual thunk to shop::Cart::total",
		"_ZZNK4Cart5totalEiENKUlvE_clEv":                                "Cart::total::{lambda()#1}::operator()",
		"_ZN12_GLOBAL__N_14Pass3runEv":                                  "(anonymous namespace)::Pass::run",

		"_ZN4cart4Cart5total17h0123456789abcdefE":          "cart::Cart::total",
		"_ZN4cart4Cart5total17h0123456789abcdefE.llvm.123": "cart::Cart::total",
		"_RNvMCs1234_4cartNtB2_4Cart5total":                "cart::Cart::total",
		"_RNvCs1234_4cart4main.llvm.123":                   "cart::main",
		"_RNvMCs1234_4coreSh3len":                          "<[u8]>::len",
		"_RNCNCNvC1a1f00":                                  "a::f::{closure#0}::{closure#0}",
		"_ZN1a8_private17h0000000000000000E":               "a::_private",
		"_ZN1a15gr$uf6$$udf$e.x17h0123456789abcdefE":       "a::größe.x",
		"_ZN1a12_$LT$$u0$..b17h0123456789abcdefE":          "a::<$u0$..b",
	}
}

func TestDemangle(t *testing.T) {
	for mangled, want := range demangleCases() {
		if got := Demangle(mangled); got != want {
			t.Errorf("%s is %q, want %q", mangled, got, want)
		}
	}
}

func TestSignature(t *testing.T) {
	for mangled, want := range map[string]string{
		"malloc":                                  "malloc",
		"_Zebra":                                  "_Zebra",
		"_Z1fi":                                   "f(int)",
		"_Z1fd.cold":                              "f(double)",
		"_Z3maxIiET_S0_S0_":                       "max<int>(int, int)",
		"_Znwm@@GLIBCXX_3.4":                      "operator new(unsigned long)",
		"_ZNKR4shop4Cart5labelB5cxx11Ev":          "shop::Cart::label() const &",
		"_Z3sumRKSt6vectorIiSaIiEEPFviE":          "sum(std::vector<int> const&, void (*)(int))",
		"_ZThn8_N4shop4Cart5totalEi":              "non-virtual thunk to shop::Cart::total(int)",
		"_ZZNK4Cart5totalEiENKUlvE_clEv":          "Cart::total::{lambda()#1}::operator()() const",
		"_ZN4cart4Cart5total17h0123456789abcdefE": "cart::Cart::total",
		"_RNvMCs1234_4cartNtB2_4Cart5total":       "cart::Cart::total",
	} {
		if got := signature(mangled); got != want {
			t.Errorf("%s is %q, want %q", mangled, got, want)
		}
	}
}

func TestTrimClone(t *testing.T) {
	for _, suffix := range []string{"", ".cold", ".cold.12", ".isra.0", ".constprop.0.isra.0", ".part.0.cold", ".llvm.1234567", ".lto_priv.0", ".__uniq.77.llvm.8"} {
		if got := TrimClone("md5" + suffix); got != "md5" {
			t.Errorf("md5%s became %s", suffix, got)
		}
	}
	for _, name := range []string{"", ".cold", "cold", "cold.1", "nested.0", "f.part2", "f.colder", "f._omp_fn.0"} {
		if got := TrimClone(name); got != name {
			t.Errorf("%s became %s", name, got)
		}
	}
}

// backReference is the C++ substitution for the nth component seen.
func backReference(n int) string {
	if n == 0 {
		return "S_"
	}
	return "S" + strings.ToUpper(strconv.FormatInt(int64(n-1), 36)) + "_"
}

// doubling lists template arguments of which each holds the one before twice.
func doubling(first int) string {
	args := "1PIiiE"
	for i := range 60 {
		before := backReference(first + 1 + i)
		args += fmt.Sprintf("%sI%s%sE", backReference(first), before, before)
	}
	return args
}

// Each of these would run for hours or fill memory if it were not bounded.
func TestDemangleIsBounded(t *testing.T) {
	if got := Demangle("_ZN3BigI" + doubling(1) + "E3runEv"); got != "Big::run" {
		t.Errorf("a name of exponential size is %.80q", got)
	}
	for name, mangled := range map[string]string{
		"long":                      strings.Repeat("é", 1<<20),
		"deep":                      "_Z1fI" + strings.Repeat("P", 4000) + "iEv",
		"deep Rust":                 "_RINvC1a1f" + strings.Repeat("R", 4000) + "hE",
		"conversions":               "_Z" + strings.Repeat("N1AcvT_I", 60) + "i" + strings.Repeat("EE", 60) + "v",
		"conversion to big":         "_ZN1Acv1BI" + doubling(2) + "EEv",
		"pack of big":               "_Z1fIDp1BI" + doubling(2) + "EEv",
		"big in lambda":             "_ZZ1fvENUl1BI" + doubling(1) + "EE_clEv",
		"nested packs":              "_ZZ1fIJiiiiiiiiEEv" + strings.Repeat("Dp1AIT_", 40) + strings.Repeat("E", 40) + "E1g",
		"big parameters":            "_Z1f" + doubling(0),
		"conversions in parameters": "_Z1f" + strings.Repeat("N1AcvT_I", 60) + "i" + strings.Repeat("EE", 60),
		"Rust cycle":                "_RNvB_1a",
		"Rust lifetimes":            "_RINvC1a1fFGzzzzzzzz_EuE",
	} {
		t.Run(name, func(t *testing.T) {
			if got := Demangle(mangled); got == "" || len(got) > maxName {
				t.Errorf("got %d bytes", len(got))
			}
			if got := signature(mangled); got == "" || len(got) > maxName {
				t.Errorf("the signature has %d bytes", len(got))
			}
		})
	}
}

func FuzzDemangle(f *testing.F) {
	for mangled := range demangleCases() {
		f.Add(mangled)
	}
	f.Fuzz(func(t *testing.T, mangled string) {
		if got := Demangle(mangled); len(got) > maxName || got == "" && mangled != "" && len(mangled) <= maxName {
			t.Errorf("got %q", got)
		}
		if got := signature(mangled); len(got) > maxName || !strings.HasPrefix(got, Demangle(mangled)) {
			t.Errorf("the signature is %q", got)
		}
	})
}
