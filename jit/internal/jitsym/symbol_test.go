package jitsym

import (
	"testing"

	"github.com/proffs/proffs/jit/internal/code"
)

func TestParse(t *testing.T) {
	for _, c := range []struct {
		name, method, file string
		line               int32
		tier               code.Tier
	}{
		{"JS:*priceCart /path/t.js:1:19", "priceCart", "/path/t.js", 1, code.Optimized},
		{"JS:^get size /my app/t.js:2:21", "get size", "/my app/t.js", 2, code.Baseline},
		{"JS:~ /path/t.js:4:32", "(anonymous)@t.js:4", "/path/t.js", 4, code.Interpreted},
		{"Eval:~ [eval]:1:1", "(anonymous)@[eval]:1", "[eval]", 1, code.Interpreted},
		{"JS:+'f node:internal/timers:9:3", "f", "node:internal/timers", 9, code.Optimized},
		{"JS:o*open file:///my%20app/m.mjs:3:1", "open", "/my app/m.mjs", 3, code.Optimized},
		{"JS:open /t.js:3:1", "open", "/t.js", 3, code.Untiered},
		{"LazyCompile:*Cart.total /t.js:3:1", "Cart.total", "/t.js", 3, code.Optimized},
		{"LazyCompile:*hot [eval]:2", "hot", "[eval]", 2, code.Optimized},
		{"Script:~ /path/t.js:1", "(anonymous)@t.js:1", "/path/t.js", 1, code.Interpreted},
		{"JS:~f :1:9", "f", "", 1, code.Interpreted},
		{"JS:add-0-liftoff", "add-0-liftoff", "", 0, code.Untiered},
		{"Builtin:ArrayForEach", "ArrayForEach", "", 0, code.Untiered},
		{"BytecodeHandler:Star0", "Star0", "", 0, code.Interpreted},
		{"RegExp:a+b", "/a+b/", "", 0, code.Untiered},
		{"py::Cart.total:/path/q:1.py", "Cart.total", "/path/q:1.py", 0, code.Interpreted},
		{"py::<module>:<frozen os>", "<module>", "<frozen os>", 0, code.Interpreted},
		{"py::detail::cast", "py::detail::cast", "", 0, code.Untiered},
		{"Function::call", "Function::call", "", 0, code.Untiered},
		{"int Foo.bar(int)", "int Foo.bar(int)", "", 0, code.Untiered},
	} {
		got := Parse(c.name)
		if want := (code.Frame{Method: c.method, File: c.file, Line: c.line}); got.Frame != want || got.Tier != c.tier {
			t.Errorf("Parse(%q) = %+v, want %+v in tier %d", c.name, got, want, c.tier)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"JS:*f /t.js:1:2", "JS:~ file:///%41:1:1", "py::f:/q.py", "RegExp:a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if got := Parse(name); name != "" && got.Method == "" || got.Line < 0 {
			t.Errorf("Parse(%q) = %+v", name, got)
		}
	})
}
