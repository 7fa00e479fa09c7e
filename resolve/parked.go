package resolve

import (
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/disasm"
)

const maxFunctionBytes = 256 << 10

// frameDepth is how far the frame pointer is above the stack pointer at a site.
type frameDepth struct {
	bytes uint64
	known bool
}

// walkParked starts from the two registers that /proc gives.
func (w *walker) walkParked() ending {
	parked := w.sample.Parked
	for _, name := range parked.Kernel {
		if end := w.push(w.process.resolver.KernelSite(name)); end != goOn {
			return end
		}
	}
	regs := cfi.Regs{Known: 1<<cfi.PC | 1<<cfi.SP}
	regs.Value[cfi.PC], regs.Value[cfi.SP] = parked.PC, parked.SP
	return w.walkRegisters(regs)
}

// recoverFramePointer serves a frame that is found by its frame pointer, when no callee has saved that register.
// The function's code tells where it points. A search of the stack would not: it holds the frames of earlier calls.
func (w *walker) recoverFramePointer() ending {
	site, pc := w.stack.Sites[len(w.stack.Sites)-1], w.regs.Value[cfi.PC]
	depth := site.frameDepth.Load()
	if depth == nil {
		switch w.patience {
		case giveUp:
			return blocked
		case makeDo:
			return cut
		}
		depth = w.measureFrame(pc)
		site.frameDepth.Store(depth)
	}
	if !depth.known {
		return cut
	}
	w.regs.Value[cfi.FP] = w.regs.Value[cfi.SP] + depth.bytes
	w.regs.Known |= 1 << cfi.FP
	return goOn
}

// measureFrame reads the function that holds pc from its file. It blocks.
func (w *walker) measureFrame(pc uint64) *frameDepth {
	inside := callSite(pc, w.exact)
	m := w.space.find(inside)
	if m == nil || m.image == nil {
		return &frameDepth{}
	}
	t, offset := m.image.loadedTables(), inside-m.start+m.offset
	if t == nil {
		return &frameDepth{}
	}
	address, inCode := t.address(offset)
	function, named := t.symbol(address)
	if !inCode || !named || function.Size > maxFunctionBytes {
		return &frameDepth{}
	}
	b, err := open(m.image.id, holder{w.process.pid, inside, w.sample.Time})
	if err != nil {
		return &frameDepth{}
	}
	defer b.Close()
	for _, segment := range b.Progs {
		if segment.Vaddr <= function.Start && function.Start-segment.Vaddr < segment.Filesz {
			code := make([]byte, function.Size)
			if _, err := segment.ReadAt(code, int64(function.Start-segment.Vaddr)); err == nil {
				bytes, known := disasm.FrameDepth(b.Machine, code, int(address-function.Start+pc-inside))
				return &frameDepth{bytes, known}
			}
		}
	}
	return &frameDepth{}
}

func (im *image) loadedTables() *tables {
	if twin := im.twin.Load(); twin != nil {
		im = twin
	}
	im.mu.Lock()
	defer im.mu.Unlock()
	return im.tables
}
