package hotspot

import (
	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/vm"
	"github.com/proffs/proffs/jit/internal/remote"
)

// AllocationLayout is what a probe needs to read the class of a new object, and what its thread has allocated.
type AllocationLayout = vm.AllocationLayout

// ReadAllocationLayout reads it from a process that has libjvm.so's code at an address.
func ReadAllocationLayout(pid int, text uint64) (AllocationLayout, error) {
	memory := remote.Of(pid)
	library, err := elfsym.Find(memory, libraryName, text)
	if err != nil {
		return AllocationLayout{}, err
	}
	exported, err := library.Exported("gHotSpotVM")
	if err != nil {
		return AllocationLayout{}, err
	}
	return vm.ReadAllocationLayout(memory, exported)
}
