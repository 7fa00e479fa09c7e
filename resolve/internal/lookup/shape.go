package lookup

import (
	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/disasm"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/space"
	"github.com/proffs/proffs/resolve/internal/steps"
	"github.com/proffs/proffs/resolve/internal/unwind"
)

const (
	maxFunctionBytes = 256 << 10
	unnamedBytes     = 256 // read from the PC on, where no symbol bounds the function
)

// readShape reads the function that holds pc from its file. It blocks, and returns nil after a transient failure.
func readShape(s space.Space, mapper elffile.Mapper, pc uint64, exact bool) *steps.Shape {
	shape, inside := &steps.Shape{}, unwind.CallSite(pc, exact)
	m := s.Find(inside)
	if m == nil || m.Image == nil {
		return shape
	}
	im := m.Image.ForMapping(m.Since)
	t := im.Tables()
	if t == nil {
		return shape
	}
	address, inCode := t.Address(inside - m.Start + m.Offset)
	function, named := t.Symbol(address)
	if named = named && function.Size <= maxFunctionBytes; !named {
		function.Start, function.Size = address, unnamedBytes
	}
	mapper.Address, mapper.MappedAt = inside, m.Since
	b, err := im.Open(mapper)
	if elffile.IsTransient(err) {
		return nil
	} else if err != nil {
		return shape
	}
	defer b.Close()
	for _, segment := range b.Progs {
		if !inCode || function.Start < segment.Vaddr || function.Start-segment.Vaddr >= segment.Filesz {
			continue
		}
		code, offset := make([]byte, function.Size), int(address-function.Start+pc-inside)
		read, _ := segment.ReadAt(code, int64(function.Start-segment.Vaddr)) // code that is cut short only tells less
		if frameBytes, savedFP, known := jit.FrameAt(code[:read], offset); known {
			shape.Frameless = cfi.FixedRule(arch.Host, frameBytes, savedFP)
		}
		if named && read == len(code) {
			shape.Depth, shape.HasDepth = disasm.FrameDepth(b.Machine, code, offset)
		}
		break
	}
	if b.ReadError() != nil {
		return nil
	}
	return shape
}
