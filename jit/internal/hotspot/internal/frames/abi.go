package frames

import (
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/symbolic"
)

// ABI tells where one JVM's interpreter keeps things.
type ABI struct {
	Arch code.Arch
	JDK  int // the major version
}

// method has the Method at its entry.
func (a ABI) method() symbolic.Register {
	if a.Arch == code.ARM64 {
		return symbolic.ARM64(12)
	}
	return rbx
}

// bytecode has the bytecode pointer.
func (a ABI) bytecode() symbolic.Register {
	if a.Arch == code.ARM64 {
		return symbolic.ARM64(22)
	}
	return r13
}

// senderSP has the caller's SP at a method's entry.
func (a ABI) senderSP() symbolic.Register {
	switch {
	case a.Arch != code.ARM64:
		return r13
	case a.JDK < 20: // JDK-8288971
		return symbolic.ARM64(13)
	}
	return symbolic.ARM64(19)
}

// bytecodeSlot is where a frame keeps its bytecode pointer, from FP. JDK 9 has put the class's mirror before it, and on
// arm64 one more word.
func (a ABI) bytecodeSlot() int32 {
	switch {
	case a.JDK == 8:
		return -56
	case a.Arch == code.ARM64:
		return -72
	}
	return -64
}

func (a ABI) localsSlot() int32 { return a.bytecodeSlot() + 8 }
