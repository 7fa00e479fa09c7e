package resolve

import "github.com/proffs/proffs/resolve/internal/cfi"

// walkParked starts from the two registers that /proc gives.
func (w *walker) walkParked() ending {
	parked := w.sample.Parked
	for _, name := range parked.Kernel {
		if end := w.push(w.process.resolver.KernelSite(name)); end != goOn {
			return end
		}
	}
	if parked.PC == 0 {
		w.push(w.process.resolver.pseudo.unreadSleeper)
		return cut
	}
	regs := cfi.Regs{Known: 1<<cfi.PC | 1<<cfi.SP}
	regs.Value[cfi.PC], regs.Value[cfi.SP] = parked.PC, parked.SP
	return w.walkRegisters(regs)
}

// recoverFramePointer serves a frame that is found by its frame pointer, when no callee has saved that register.
// The function's code tells where it points. A search of the stack would not: it holds the frames of earlier calls.
func (w *walker) recoverFramePointer() ending {
	shape, end := w.shapeOfFrame()
	if end != goOn {
		return end
	}
	if !shape.hasDepth {
		return cut
	}
	w.regs.Value[cfi.FP] = w.regs.Value[cfi.SP] + shape.depth
	w.regs.Known |= 1 << cfi.FP
	return goOn
}
