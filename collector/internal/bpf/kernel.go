// Package bpf loads the BPF programs that capture what is gone a moment after a sample: the live part of the stack, and
// the frames of interpreters. Nothing is unwound or named in the kernel.
//
// Each counter has its own [Program], from c/sample.bpf.c. It ends by calling the walker of the process's runtime, if
// [Walkers] has been given one. Both write side records into the counter's rings, which [Program.Read] puts together.
package bpf

//go:generate ../../../jit/internal/capture/compile.sh c/sample.bpf.c

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cilium/ebpf"

	"github.com/proffs/proffs/collector/refusal"
)

//go:embed c/sample.bpf.o
var sampleObject []byte

// ErrPrivilege means that this process may not use BPF.
var ErrPrivilege = refusal.New(refusal.Denied, "BPF needs root, or CAP_BPF and CAP_PERFMON")

// Kernel is what all counters share. It loads nothing until a counter asks for a Program.
type Kernel struct {
	Walkers *Walkers
	bytes   atomic.Int64

	mu      sync.Mutex // guards the rest; its holder may block
	maps    *sharedMaps
	offsets offsets
	sinks   []bool // by index in maps.sinks, whether a program has it
}

// NewKernel returns one that must be closed after its programs.
func NewKernel() *Kernel { return &Kernel{Walkers: newWalkers()} }

// Bytes is the memory of the maps that all programs share. It does not block.
func (k *Kernel) Bytes() int { return int(k.bytes.Load()) }

// Close unloads all that is left.
func (k *Kernel) Close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.Walkers.close()
	if k.maps != nil {
		k.maps.close()
	}
}

// prepare makes the shared maps, unless it has before.
func (k *Kernel) prepare(spec *ebpf.CollectionSpec) (err error) {
	if k.maps != nil {
		return nil
	}
	defer liftLockedMemoryLimit()()
	if err := checkKernel(); err != nil {
		return err
	}
	if k.offsets, err = findOffsets(); err != nil {
		return err
	}
	if k.maps, err = newSharedMaps(spec, &k.bytes); err != nil {
		return explain(err)
	}
	k.sinks = make([]bool, k.maps.sinks.MaxEntries())
	return nil
}

func parse(object []byte) (*ebpf.CollectionSpec, error) {
	return ebpf.LoadCollectionSpecFromReader(bytes.NewReader(object))
}

// newCollection asks the verifier only for its verdict. By default the library answers a refusal by loading again with a
// trace of every instruction, which for a program that is too complex takes 20 s and a buffer that `memory` does not bound.
// To see where a program is refused, add ebpf.LogLevelBranch here.
func newCollection(spec *ebpf.CollectionSpec) (*ebpf.Collection, error) {
	return ebpf.NewCollectionWithOptions(spec, ebpf.CollectionOptions{Programs: ebpf.ProgramOptions{LogLevel: ebpf.LogLevelStats}})
}

// explain words a failure to make a map or to load a program.
func explain(err error) error {
	// The verifier's refusals have EACCES too.
	if refused, ok := errors.AsType[*ebpf.VerifierError](err); ok && len(refused.Log) > 0 {
		// The message quotes the log's end, so the statistics that follow the cause must go.
		if i := slices.IndexFunc(refused.Log, func(line string) bool { return strings.HasPrefix(line, "verification time") }); i > 0 {
			refused.Log = refused.Log[:i]
		}
		return fmt.Errorf("this kernel's verifier refused the BPF program (%w)", refused)
	} else if errors.Is(err, os.ErrPermission) {
		return ErrPrivilege
	}
	return fmt.Errorf("BPF could not be loaded (%w)", err)
}
