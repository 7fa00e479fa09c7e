package main

// Programs that copy their code into anonymous memory at the same address.

import (
	"strings"
	"testing"
)

func buildHugetext(t *testing.T) string {
	t.Helper()
	return buildC(t, "hugetext.c", "-fno-toplevel-reorder", "-Wl,-z,now", buildC(t, "hugetext.c", "-DLIBRARY", "-shared", "-fPIC"))
}

// spinAfter mounts on hugetext before or after some steps, and returns once it has taken them and spun. It stays alive.
func spinAfter(t *testing.T, program, steps string, mountFirst bool, setup Setup) (*Mount, held) {
	t.Helper()
	script := steps + " wait spin wait poke spin wait"
	if mountFirst {
		script = "wait " + steps + " spin wait poke spin wait"
	}
	if !strings.Contains(steps, "writable") {
		script = strings.Replace(script, "poke ", "", 1)
	}
	workload := hold(t, append([]string{program}, strings.Fields(script)...)...)
	setup.PIDs, setup.Options = []int{workload.PID}, "hz = 999"
	m := MountWith(t, setup)
	workload.step("ready\nready\n")
	return m, workload
}

func TestCodeCopiedToAnonymousMemory(t *testing.T) {
	t.Parallel()
	program := buildHugetext(t)
	for _, steps := range []string{"mmap", "mremap", "part mmap", "part mremap", "alter mmap", "alter part mremap"} {
		for when, mountFirst := range map[string]bool{"before the mount": false, "after the mount": true} {
			t.Run(steps+" "+when, func(t *testing.T) {
				m, _ := spinAfter(t, program, steps, mountFirst, Setup{})
				if strings.Contains(steps, "alter") {
					wantOnly(t, m.Rows("methods"), "[unknown]", "hot")
					return
				}
				wantMostly(t, m.Rows("image/hugetext/methods"), "hot")
				wantStacks(t, m.Read("method/hot/stacks"), "^_start;.*;main;hot")
			})
		}
	}
}

func TestAWritableCopyLosesItsNamesOnceItDiffers(t *testing.T) {
	t.Parallel()
	m, workload := spinAfter(t, buildHugetext(t), "writable mmap", true, Setup{})
	wantOnly(t, m.Rows("methods"), "hot")
	m.Ctl("reset")
	workload.step("ready\nready\nready\n")
	wantOnly(t, m.Rows("methods"), "[unknown]", "hot")
}

func TestJITOffReadsNoCopy(t *testing.T) {
	t.Parallel()
	m, workload := spinAfter(t, buildHugetext(t), "mremap", true, Setup{Config: "jit = false"})
	methods := m.Rows("methods")
	wantOnly(t, methods, "[unknown]", "hot")
	wantAdvice(t, methods, "write 'set jit=on' to ctl")
	m.Ctl("set jit=on")
	workload.step("ready\nready\nready\n")
	wantOnly(t, m.Rows("methods"), "hot")
}
