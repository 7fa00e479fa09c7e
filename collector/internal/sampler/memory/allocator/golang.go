package allocator

import (
	"debug/elf"
	"errors"
	"fmt"
	"slices"

	"github.com/proffs/proffs/collector/internal/bpf"
	"github.com/proffs/proffs/collector/internal/probesite"
	"github.com/proffs/proffs/resolve"
)

// goSite is a call in Go's runtime whose argument is a span: the first of callee after each call of another function. That
// still finds it if the function that has them both has been inlined. See golang.h.
type goSite struct {
	role          bpf.Role
	in            string // "" for any function
	after, callee string
	argument      int
}

var goSites = []goSite{
	{bpf.RoleSpanTaken, "", "(*mcache).refill", "(*mspan).nextFreeIndex", 0},
	{bpf.RoleSpanTaken, "(*mcache).allocLarge", "(*mheap).alloc", "(*mspan).initHeapBits", 0},
	{bpf.RoleSpanReleased, "(*mcache).releaseAll", "", "(*mcentral).uncacheSpan", 1},
	{bpf.RoleSpanSwept, "(*sweepLocked).sweep", "", "(*mspan).refillAllocCache", 0},
}

// goArguments is the registers of the first two in Go's internal ABI.
var goArguments = map[elf.Machine][2]probesite.Register{elf.EM_X86_64: {10, 5}, elf.EM_AARCH64: {0, 1}}

// addGo adds the probes for the heap of a Go program: all of them, or none.
func (p *Plan) addGo(f *probesite.File, heap bool) error {
	const prefix = "runtime."
	functions, err := resolve.GoFunctions(f.File, prefix)
	if len(functions) == 0 {
		return err
	}
	addresses := map[string]uint64{}
	for _, function := range functions {
		addresses[function.Name[len(prefix):]] = function.Value
	}
	if addresses["(*mspan).refreshPinnerBits"] == 0 { // whose field golang.h counts on
		return errors.New("it was built by a Go older than 1.21")
	}
	var calls, frees []bpf.Probe
	for _, site := range goSites {
		var offsets []uint64
		for _, function := range functions {
			if site.in == "" || function.Value == addresses[site.in] {
				found, complete := site.find(f.Calls(function), addresses)
				if offsets = append(offsets, found...); !complete {
					offsets = nil
					break
				}
			}
		}
		if len(offsets) == 0 {
			return fmt.Errorf("its runtime has no call of %s where proffs expects one; a build with -pgo may have inlined it", site.callee)
		}
		for _, offset := range offsets {
			probe := bpf.Probe{Offset: offset, Role: site.role, Operands: [4]probesite.Register{goArguments[f.Machine][site.argument]}}
			if site.role != bpf.RoleSpanSwept {
				calls = append(calls, probe)
			} else if heap {
				frees = append(frees, probe)
			}
		}
	}
	p.Calls, p.Frees, p.Allocates = slices.Concat(p.Calls, calls), slices.Concat(p.Frees, frees), true
	return nil
}

func (s goSite) find(calls []probesite.Call, addresses map[string]uint64) (offsets []uint64, complete bool) {
	awaited := false
	for _, call := range calls {
		switch call.Target {
		case 0:
		case addresses[s.after]:
			awaited = true
		case addresses[s.callee]:
			if awaited || s.after == "" {
				offsets, awaited = append(offsets, call.Offset), false
			}
		}
	}
	return offsets, !awaited
}
