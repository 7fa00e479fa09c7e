package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

func TestErlang(t *testing.T) {
	t.Parallel()
	need.Root(t)
	dir := OpenDir(t)
	StartChild(t, exec.Command(need.Program(t, "erlc"), "-o", dir, WorkloadPath(t, "jit/cart.erl"))).Wait()
	s, _ := runRuntime(t, 0, need.Program(t, "erl"), "+JPperf", "true", "+S", "1", "-noshell", "-pa", dir, "-s", "cart", "main")
	stacks := s.Read("stacks")
	const callers = `erts_beamasm:normal_exit/0;init:do_boot/3;init:start_em/1;cart:main/0;cart:until/2;cart:checkout/2`
	wantOfStacks(t, stacks, `cart:(checkout|price|tax|rate)`, `^`+callers, 90)
	for callee, caller := range map[string]string{"checkout/2": "until/2", "price/1": "checkout/2", "tax/1": "price/1", "rate/1": "tax/1"} {
		wantOfStacks(t, stacks, `;cart:`+callee, `(^\[truncated\]|;cart:`+caller+`);cart:`+callee, 100)
	}
	// Each function's first line starts before its code.
	lines := s.Read("method/cart:price%2F1/lines")
	if !strings.Contains(lines, "cart.erl:20") || !strings.Contains(lines, "cart.erl:21") {
		t.Errorf("want lines 20 and 21\n%s", lines)
	}
}

func TestLuaJIT(t *testing.T) {
	t.Parallel()
	s, _ := runRuntime(t, 0, need.Program(t, "luajit"), WorkloadPath(t, "jit/cart.lua"))
	stacks := s.Read("stacks")
	// Debian's build is stripped, so the interpreter and string.gsub have no names.
	const script = `^_start;.*;main;lua_cpcall;([^;]*;){3}lua_pcall;`
	wantOfStacks(t, stacks, `TRACE_1::`, script+`TRACE_1::`, 90)
	wantOfStacks(t, stacks, `TRACE_[4-9]::`, script+`[^;]*;[^;]*;TRACE_`, 90)
	wantOfStacks(t, stacks, `^_start.*TRACE_[4-9]::`, script+`[^;]*;[^;]*;TRACE_`, 100)
}

func TestJitdumpFromATimeNamespace(t *testing.T) {
	t.Parallel()
	need.Root(t)
	_, err := os.Stat("/proc/self/ns/time")
	need.That(t, err == nil, "time namespaces")
	toy := buildToyJIT(t)
	for _, seconds := range []string{"100000", "-1"} {
		s, _ := runRuntime(t, 0, need.Program(t, "unshare"), "--fork", "--time", "--monotonic="+seconds, toy, "dump", "4", "60", "30", "10")
		if v := judgeToy(t, s.Read("pprof"), s.Output); v.marked > 0 {
			t.Errorf("with its clock moved by %s s, %.0f samples have no name", seconds, v.marked)
		}
	}
}
