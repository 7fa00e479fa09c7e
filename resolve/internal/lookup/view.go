// Package lookup answers the unwinder's questions about a real process, from its mappings, the images, the kernel's
// names and its runtime.
package lookup

import (
	"cmp"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/generated"
	"github.com/proffs/proffs/resolve/internal/images"
	"github.com/proffs/proffs/resolve/internal/kernel"
	"github.com/proffs/proffs/resolve/internal/rights"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/space"
	"github.com/proffs/proffs/resolve/internal/textcopy"
	"github.com/proffs/proffs/resolve/internal/unwind"
)

// Process is where the code of one process is looked up.
type Process struct {
	PID       jit.PID
	Ancestors *[6]jit.PID // set before the first sample
	Follower  *generated.Follower
	User      *rights.Process
	Moves     textcopy.Moves

	// These are shared by all processes.
	Images  *images.Cache
	Copies  *textcopy.Finder
	Kernel  *kernel.Names
	Markers *sites.Markers
}

// View is a process at the moment of one sample. It is the unwind.Code of real samples.
type View struct {
	Mode images.WaitMode
	// Code is the process's open runtime. Only its worker may set it.
	Code *generated.Code
	// Suspend has a resumable walk stop at a file that is being read, where Mode would have it wait.
	Suspend bool
	// InMemory has a BestEffort walk, which is not on a worker, end at a new address whose tables are on disk.
	InMemory bool

	process *Process
	space   space.Space
	found   *space.Mapping // the latest, since the next frame is mostly in it too
	mapper  elffile.Mapper
}

// Reset makes v the view of a process that had the given mappings at the given time.
func (v *View) Reset(p *Process, s space.Space, at jit.Time, mode images.WaitMode) {
	v.Mode, v.Code, v.Suspend, v.InMemory, v.process, v.space, v.found = mode, nil, false, false, p, s, nil
	v.mapper = elffile.Mapper{PID: p.PID, RanAt: at, Ancestors: *p.Ancestors, User: p.User}
}

// Walker returns a walker for a sample of this view.
func (v *View) Walker(sample *unwind.Sample, stack *unwind.Stack) unwind.Walker {
	a := arch.OfSample(len(sample.Registers))
	if sample.Parked != nil {
		a = v.archOfParked(sample.Parked)
	}
	return unwind.Walker{Arch: a, Code: v, Markers: v.process.Markers, Sample: sample, Stack: stack}
}

// archOfParked goes by where the process has its vdso, and its stack.
func (v *View) archOfParked(parked *unwind.Parked) *arch.Arch {
	if end := v.space.End(); arch.Host == arch.AMD64 && end != 0 && end <= 1<<32 && parked.SP < 1<<32 {
		return arch.I386
	}
	return arch.Host
}

// KernelReady implements unwind.Code. Even BestEffort waits, since kallsyms comes from memory and cannot hang.
func (v *View) KernelReady() bool { return v.process.Kernel.Ready(v.Mode != images.NoWait) }

// KernelAt implements unwind.Code.
func (v *View) KernelAt(address uint64) *sites.Site { return v.process.Kernel.At(address) }

// KernelFunction implements unwind.Code.
func (v *View) KernelFunction(name string) *sites.Site { return v.process.Kernel.Function(name) }

// Mapped implements unwind.Code.
func (v *View) Mapped(address uint64) bool { return v.space.Find(address) != nil }

// UserAt implements unwind.Code.
func (v *View) UserAt(address uint64, resumable bool) (*sites.Site, unwind.Kind) {
	m, ready := v.mappingAt(address)
	switch {
	case !ready:
		return nil, unwind.NotLoaded
	case m == nil:
		return nil, unwind.Unmapped
	case m.Image == nil || m.Image.MayBeGenerated() && m.Image.Get().Generated():
		return nil, unwind.Generated
	}
	mode := v.Mode
	if resumable && v.Suspend {
		mode = images.Suspend
	} else if v.InMemory {
		mode = images.InMemory
	}
	site := v.process.Images.Site(m.Image.Get(), address-m.Start+m.Offset, &v.mapper, mode)
	switch {
	case site == nil:
		return nil, unwind.NotLoaded
	case m.Image.MayBeGenerated() && m.Image.Get().Generated(): // the load has just shown it
		return nil, unwind.Generated
	case m.Claimable || sites.StepsOf(site).Appended:
		return site, unwind.Claimable
	}
	return site, unwind.Native
}

// mappingAt returns the mapping that names an address, or nil, and points v.mapper at it. For a copy of a file's code
// that is the file's. It is not ready if it must read the process first, and may not wait.
func (v *View) mappingAt(address uint64) (m *space.Mapping, ready bool) {
	v.mapper.Address = address
	if v.found == nil || address < v.found.Start || address >= v.found.End {
		v.found = v.space.Find(address)
	}
	if m = v.found; m != nil && m.Image != nil {
		moves := &v.process.Moves
		if moves.Due(v.mapper.RanAt) && v.Mode != images.BestEffort {
			if v.Mode == images.NoWait {
				return nil, false
			}
			moves.Look(v.process.PID, v.space)
		}
		m = cmp.Or(moves.Over(m, address, v.mapper.RanAt), m)
	}
	if m == nil || m.Copy == nil {
		return m, true
	}
	original, ready := v.process.Copies.Original(v.space, m, &v.mapper, v.Mode)
	if original == nil {
		return m, ready
	}
	v.mapper.Address = original.Via
	return &original.Mapping, true
}

// Runtime implements unwind.Code.
func (v *View) Runtime() (unwind.Runtime, unwind.RuntimeState) {
	switch state := v.process.Follower.State(); {
	case state != unwind.RuntimeReady:
		return nil, state
	case v.Code != nil:
		return v.Code, state
	case v.Mode == images.BestEffort:
		return nil, unwind.RuntimeLate
	}
	return nil, unwind.RuntimeNotYet
}
