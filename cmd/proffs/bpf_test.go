package main

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

func TestBPFObjectsMatchTheirSource(t *testing.T) {
	t.Parallel()
	need.Programs(t, "clang-14", "llvm-strip-14")
	checked := 0
	Must(t, filepath.WalkDir("../..", func(source string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(source, ".bpf.c") {
			return err
		}
		object := filepath.Join(t.TempDir(), "program.o")
		StartChild(t, exec.Command("../../jit/internal/capture/compile.sh", source, object)).Wait()
		fresh, err := os.ReadFile(object)
		Must(t, err)
		committed, err := os.ReadFile(strings.TrimSuffix(source, ".c") + ".o")
		if checked++; !bytes.Equal(fresh, committed) {
			t.Errorf("the object of %s is out of date; run: go generate ./...", source)
		}
		return err
	}))
	if checked < 2 {
		t.Errorf("found only %d programs", checked)
	}
}

// roomy is the default rate, with rings that hold a second of the deepest stacks, however slowly they are read.
const roomy = "hz = 99\nring = '64M'"

func mountRoomy(t *testing.T, command ...string) *Started {
	t.Helper()
	return StartThenMountWith(t, Setup{Options: roomy, Config: "memory = '2G'"}, command...)
}

func TestDeepNativeStacks(t *testing.T) {
	t.Parallel()
	for _, compiler := range []string{"gcc", "musl-gcc"} {
		t.Run(compiler, func(t *testing.T) {
			s := mountRoomy(t, BuildWorkload(t, compiler, "native/deep.c", "-O2", "-pthread"))
			s.Ctl("new kernels cpu-clock bpf=off pid=%d", s.Child.PID)
			s.Ctl("new cut cpu-clock stack-bytes=128K pid=%d", s.Child.PID)
			WantDeepStacks(t, s.Finish().Mount, "descend", "leaf", 500)
			for counter, cause := range map[string]string{"kernels": "32K of its stack without BPF", "cut": "stack-bytes=128K"} {
				wantOfStacks(t, s.Read("counters/"+counter+"/stacks"), `leaf`, `^\[truncated\];(descend;)*(untouched;)?leaf`, 100)
				expectLines(t, s.Read("counters/"+counter+"/methods"), `# .* have a \[truncated\] stack, .*`+cause+`.*`)
			}
			if methods := s.Read("methods"); strings.Contains(methods, "[truncated] stack") {
				t.Errorf("a note on whole stacks:\n%s", methods)
			}
		})
	}
}

func TestNestedJavaFilters(t *testing.T) {
	t.Parallel()
	s := mountRoomy(t, need.JDK(t, "21", "java"), "-cp", JavaClasses(t), "Filters")
	s.Release()
	s.Child.AwaitOutput("done")
	WantDeepStacks(t, s.Mount, "Filters.doFilter", "Filters.serve", 450)
}

func TestStatusSaysWhetherBPFIsOn(t *testing.T) {
	t.Parallel()
	shell := hold(t, "sh", "-c", "echo ready; read go")
	m := MountOn(t, shell.PID)
	for definition, want := range map[string][3]string{
		"cpu-clock":                    {"on", "1M", ""},
		"cpu-clock bpf=YES":            {"on", "1M", ""},
		"cpu-clock stack-bytes=8K":     {"on", "8K", ""},
		"wait":                         {"on", "1M", ""},
		"cpu-clock bpf=off":            {"off", "32K", "bpf=off"},
		"cpu-clock stacks=fp":          {"off", "32K", "stacks=fp"},
		"cpu-clock count-only":         {"off", "32K", "count-only"},
		"cs bpf=off stack-bytes=1M":    {"off", "64K", "bpf=off"},
		"sched:sched_switch":           {"on", "1M", ""},
		"sched:sched_switch period=10": {"off", "8K", "give bpf=on"},

		"sched:sched_switch period=10 bpf=on": {"on", "1M", ""},
	} {
		m.Ctl("new c %s pid=%d replace", definition, shell.PID)
		status := m.Status("counters/c/status")
		reason, hasReason := status["bpf_reason"]
		if status["bpf"] != want[0] || status["stack-bytes"] != want[1] || !strings.Contains(reason, want[2]) || hasReason != (want[0] == "off") {
			t.Errorf("%s: want %q, got %v", definition, want, status)
		}
	}
	if err := m.Try("ctl", "new refused cpu-clock bpf=on stacks=fp"); err == nil || !strings.Contains(err.Error(), "stacks=fp") {
		t.Errorf("bpf=on with stacks=fp gave %v", err)
	}
}

func TestBPFNeedsItsCapabilities(t *testing.T) {
	t.Parallel()
	python, script := need.Program(t, "/usr/bin/python3.11"), filepath.Join(OpenDir(t), "cart.py")
	copyInto(t, filepath.Dir(script), WorkloadPath(t, "jit/cart.py"))
	expectLines(t, asRootlessUser(t, unusedUID(5), "600", `
		proffs run --save plain -- "$1" "$2" 0.2
		proffs cat plain/counters/default/status
		proffs run --bpf=on -- true || echo "exit $?"`, python, script),
		`# .*python's functions .*CAP_BPF and CAP_PERFMON.*3.12 or later.*`, `bpf off`, `bpf_reason .*CAP_BPF.*`, `.*bpf=on .*CAP_BPF.*`, `exit 125`)

	// The service's set, and the least that the note names.
	for _, capabilities := range []string{"+sys_admin,+sys_ptrace,+dac_read_search,+syslog,+ipc_lock,+setuid,+setgid", "+bpf,+perfmon"} {
		output := ShellInNamespace(t, `setpriv --bounding-set "-all,$1" proffs run -- "$2" "$3" 0.3 2>&1`, capabilities, python, script)
		expectLines(t, output, `.*\[jit\] +spin`)
	}
}

func TestPythonInAContainer(t *testing.T) {
	t.Parallel()
	dir, group := OpenDir(t), newCgroup(t)
	copyInto(t, dir, WorkloadPath(t, "jit/cart.py"))
	m := mountOnCgroup(t, group)
	m.Ctl("new clocks syscalls:sys_enter_clock_gettime cgroup=%s", group.path)
	StartChild(t, group.holding(inContainer(t, dir, need.Program(t, "/usr/bin/python3.11"), "/opt/boxed/cart.py", "1"))).Wait()
	for _, methods := range []string{"methods", "counters/clocks/methods"} {
		if table := m.Rows(methods); TotalShare(table, "Cart.total") < 40 {
			t.Errorf("%s lacks Cart.total:\n%s", methods, table)
		}
	}
}
