package bpf

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/proffs/proffs/testdata/need"
)

// The guests run this with older verifiers. Any kernel's must take the programs without bpf_loop too.
func TestTheVerifierTakesEveryProgram(t *testing.T) {
	need.Root(t)
	kernel := NewKernel()
	defer kernel.Close()
	if _, err := kernel.preparedOffsets(); err != nil {
		t.Fatal(err)
	}
	if kernel.maps.hasLoopHelper {
		t.Run("as compiled", func(t *testing.T) { loadEveryProgram(t, kernel) })
	}
	kernel.maps.hasLoopHelper = false
	t.Run("rewritten", func(t *testing.T) { loadEveryProgram(t, kernel) })
}

func TestTheVerifierGivesItsCauseWithoutATrace(t *testing.T) {
	need.Root(t)
	defer liftLockedMemoryLimit()()
	_, err := newCollection(&ebpf.CollectionSpec{Programs: map[string]*ebpf.ProgramSpec{"unset": {
		Type: ebpf.PerfEvent, License: "Dual MIT/GPL",
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Mov.Reg(asm.R0, asm.R2), asm.Return()},
	}}})
	err = explain(err)
	refused, ok := errors.AsType[*ebpf.VerifierError](err)
	if !ok || !strings.Contains(err.Error(), "R2 !read_ok") {
		t.Fatalf("got %v, want a refusal that names R2", err)
	}
	if log := strings.Join(refused.Log, "\n"); strings.Contains(log, "r0 = 0") {
		t.Errorf("the log traces instructions:\n%s", log)
	}
}

func loadEveryProgram(t *testing.T, kernel *Kernel) {
	check := func(t *testing.T, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, config := range map[string]Config{
		"clock": {}, "tasks": {Tracepoint: true, PerTask: true}, "cgroup": {Tracepoint: true, Cgroup: 1},
	} {
		t.Run(name, func(t *testing.T) {
			config.MostBytes, config.BlindBytes, config.GrantedBytes, config.Wake = 1<<20, 32<<10, 32<<10, func() {}
			program, err := kernel.Load(config)
			if errors.Is(err, errNoCgroups) {
				t.Skip(err)
			}
			check(t, err)
			program.Close()
		})
	}
	walkers, err := filepath.Glob("../../../jit/internal/*/bpf/walker.bpf.o")
	if err != nil || len(walkers) == 0 {
		t.Fatalf("no walkers: %v", err)
	}
	for _, path := range walkers {
		t.Run(filepath.Base(filepath.Dir(filepath.Dir(path))), func(t *testing.T) {
			object, err := os.ReadFile(path)
			check(t, err)
			spec, err := parse(object)
			check(t, err)
			collection, _, err := kernel.maps.load(spec, ebpf.PerfEvent)
			check(t, err)
			collection.Close()
		})
	}
}
