package probesite

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"
)

// amd64Registers has them in the order of their numbers in an instruction: AX, CX, DX, BX, SP, BP, SI, DI, R8 to R15.
var amd64Registers = [16]Register{10, 11, 12, 5, amd64SP, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0}

const amd64SP = 19

var amd64 = architecture{arguments: []Register{14, 13, 12, 11, 9, 8}, decode: decodeAMD64, targets: amd64Targets}

var endbr64 = []byte{0xf3, 0x0f, 0x1e, 0xfa}

func decodeAMD64(code []byte, address uint64) instruction {
	if bytes.HasPrefix(code, endbr64) {
		return instruction{length: uint64(len(endbr64)), plain: true}
	}
	inst, err := x86asm.Decode(code, 64)
	// The decoder can get the length of a VEX or EVEX instruction wrong, and zeros are padding.
	if err != nil || inst.Op == 0 || code[0] == 0xc4 || code[0] == 0xc5 || code[0] == 0x62 || bytes.HasPrefix(code, []byte{0, 0}) {
		return instruction{flow: unknown}
	}
	in := instruction{length: uint64(inst.Len), emulated: isEmulated(code[:inst.Len])}
	end := address + in.length
	relative, isRelative := inst.Args[0].(x86asm.Rel)
	in.target = end + uint64(int64(relative))
	switch inst.Op {
	case x86asm.RET:
		in.flow = returns
	case x86asm.UD2, x86asm.HLT, x86asm.INT:
		in.flow = traps
	case x86asm.CALL:
	case x86asm.JMP:
		if in.flow = jumps; !isRelative {
			in.flow = unknown
		}
		if from, ok := inst.Args[0].(x86asm.Mem); ok && from.Base == x86asm.RIP {
			in.slot = end + uint64(int64(int32(from.Disp)))
		}
	case x86asm.NOP, x86asm.CMP, x86asm.TEST:
		in.plain = true
	case x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.LEA, x86asm.ADD, x86asm.SUB, x86asm.AND, x86asm.OR,
		x86asm.XOR, x86asm.SHL, x86asm.SHR, x86asm.SAR, x86asm.INC, x86asm.DEC, x86asm.NEG, x86asm.NOT,
		x86asm.MOVAPS, x86asm.MOVUPS, x86asm.MOVQ, x86asm.PXOR, x86asm.XORPS:
		in.plain, in.writes = true, amd64Register(inst.Args[0])
		in.changesFrame = in.writes == 1<<amd64SP
		if inst.Op == x86asm.MOV && inst.DataSize == 64 {
			in.copies = amd64Register(inst.Args[1])
		}
	default:
		if isRelative {
			in.flow = branches
		}
	}
	return in
}

// amd64Register returns the general register that an operand is all or part of, if any.
func amd64Register(arg x86asm.Arg) registers {
	switch r, _ := arg.(x86asm.Reg); {
	case r >= x86asm.AL && r <= x86asm.BL:
		return 1 << amd64Registers[r-x86asm.AL]
	case r >= x86asm.AH && r <= x86asm.R15B: // AH to BH, and then SPB
		return 1 << amd64Registers[r-x86asm.AH]
	case r >= x86asm.AX && r <= x86asm.R15:
		return 1 << amd64Registers[(r-x86asm.AX)%16]
	}
	return 0
}

// isEmulated follows branch_setup_xol_ops and push_setup_xol_ops in the kernel's arch/x86/kernel/uprobes.c. It leaves out
// a call, which most kernels emulate without the shadow stack: a process that has one would die at the return.
func isEmulated(inst []byte) bool {
	const rexB, push, nop = 0x41, 0x50, 0x90
	_, isBranch := amd64Branch(inst)
	return isBranch || inst[0] == nop || inst[0]&^7 == push || inst[0] == rexB && len(inst) == 2 && inst[1]&^7 == push
}

// amd64Branch returns how far from its start a relative jump leads, conditional or not.
func amd64Branch(code []byte) (distance int64, ok bool) {
	switch op := code[0]; {
	case len(code) >= 2 && (op == 0xeb || op&0xf0 == 0x70):
		return 2 + int64(int8(code[1])), true
	case len(code) >= 5 && op == 0xe9:
		return 5 + int64(int32(binary.LittleEndian.Uint32(code[1:]))), true
	case len(code) >= 6 && op == 0x0f && code[1]&0xf0 == 0x80:
		return 6 + int64(int32(binary.LittleEndian.Uint32(code[2:]))), true
	}
	return 0, false
}

// amd64Targets tries each byte, so it needs to know no other instruction.
func amd64Targets(code []byte, address uint64, visit func(uint64)) {
	for at := range code {
		if distance, ok := amd64Branch(code[at:]); ok {
			visit(address + uint64(at) + uint64(distance))
		}
	}
}
