package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

// profileUntilDone profiles a command that says "done" and then waits for a line. So its code and files are still there
// when the daemon comes to read them, however late that is.
func profileUntilDone(t *testing.T, command ...string) (m *Mount, child *Child, release func()) {
	t.Helper()
	need.Root(t)
	child, release = startHeld(t, command...)
	m = MountOn(t, child.PID)
	release()
	child.AwaitOutput("done")
	m.Read("methods")
	return m, child, release
}

func TestErlang(t *testing.T) {
	t.Parallel()
	dir := OpenDir(t)
	StartChild(t, exec.Command(need.Program(t, "erlc"), "-o", dir, WorkloadPath(t, "jit/cart.erl"))).Wait()
	m, _, _ := profileUntilDone(t, need.Program(t, "erl"), "+JPperf", "true", "+S", "1", "-noshell", "-pa", dir, "-s", "cart", "main")
	stacks := m.Read("stacks")
	const callers = `erts_beamasm:normal_exit/0;init:do_boot/3;init:start_em/1;cart:main/0;cart:until/2;cart:checkout/2`
	wantOfStacks(t, stacks, `cart:(checkout|price|items|tax|rate)`, `^`+callers, 90)
	for callee, caller := range map[string]string{"price/1": "checkout/2", "items/2": "price/1", "tax/1": "price/1"} {
		wantOfStacks(t, stacks, `;cart:`+callee, `(^\[truncated\]|;cart:`+caller+`);cart:`+callee, 100)
	}
	// Each function's first line starts before its code.
	lines := m.Read("method/cart:price%2F1/lines")
	if !strings.Contains(lines, "cart.erl:22") || !strings.Contains(lines, "cart.erl:23") {
		t.Errorf("want lines 22 and 23\n%s", lines)
	}
}

func TestLuaJIT(t *testing.T) {
	t.Parallel()
	m, _, _ := profileUntilDone(t, need.Program(t, "luajit"), WorkloadPath(t, "jit/cart.lua"))
	stacks := m.Read("stacks")
	// Debian's build is stripped, so the interpreter and string.gsub have no names.
	const script = `^_start;.*;main;lua_cpcall;([^;]*;){3}lua_pcall;`
	wantOfStacks(t, stacks, `::plain`, script+`TRACE_`, 90)
	wantOfStacks(t, stacks, `::spilling`, script+`[^;]*;[^;]*;TRACE_`, 90)
	wantOfStacks(t, stacks, `^_start.*::spilling`, script+`[^;]*;[^;]*;TRACE_`, 100)
}

func TestJitdumpFromATimeNamespace(t *testing.T) {
	t.Parallel()
	need.Root(t)
	_, err := os.Stat("/proc/self/ns/time")
	need.That(t, err == nil, "time namespaces")
	toy := buildToyJIT(t)
	for _, seconds := range []string{"100000", "-1"} {
		m, child, release := profileUntilDone(t, need.Program(t, "unshare"), "--fork", "--time", "--monotonic="+seconds,
			"env", "TOYJIT_WAIT=1", toy, "dump", "4", "60", "30", "10")
		release() // it flushes the dump as it exits
		child.Wait()
		if v := judgeToy(t, m.Read("pprof"), child.Output()); v.marked > 0 {
			t.Errorf("with its clock moved by %s s, %.0f samples have no name", seconds, v.marked)
		}
	}
}

// The C code keeps frame pointers, so that following that register from the generated frame would lead somewhere.
func TestGeneratedCodeWithNoFramePointerSkipsNoCaller(t *testing.T) {
	t.Parallel()
	toy := BuildWorkload(t, "gcc", "jit/toyjit.c", "-O2", "-fno-omit-frame-pointer")
	m, _, _ := profileUntilDone(t, "env", "TOYJIT_WAIT=1", "TOYJIT_CALLS=1", toy, "map", "1", "0", "0", "400")
	stacks := m.Read("stacks")
	wantOfStacks(t, stacks, `;called_back`, `(^\[truncated\]|;main;drive);[^;]*;called_back`, 100)
	wantOfStacks(t, stacks, `;main;drive;.*called_back`, `^_start;`, 100)
}
