package bpf

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

// withoutLoopHelper rewrites a program for a kernel before 5.17, which has no bpf_loop.
//
// Its verifier follows every turn of a loop, so no walker would pass as a plain one. But it checks a global function only
// once, apart from its callers. So each step becomes one, and so does a loop that does nothing but call it. Such a
// function takes only numbers and the program's context, from which the step makes its struct walk again.
func withoutLoopHelper(program asm.Instructions, programType ebpf.ProgramType) (rewritten asm.Instructions) {
	program = withLabels(program)
	steps, signature := stepsOf(program), globalSignature(programType)
	var function asm.Instructions
	for i, ins := range program {
		if btf.FuncMetadata(&ins) != nil {
			function = firstFunction(program[i:])
		}
		if name := ins.Symbol(); slices.Contains(steps, name) {
			rewritten = append(rewritten, asGlobal(name, signature, makeWalk(name, frameBytes(function)))...)
			ins = btf.WithFuncMetadata(ins.WithSymbol(name+".body"), nil)
		}
		switch {
		case ins.IsLoadOfFunctionPointer():
			number := slices.Index(stepsOf(function), ins.Reference())
			rewritten = append(rewritten, asm.Mov.Imm(ins.Dst, int32(number)).WithSymbol(ins.Symbol()))
		case ins.IsBuiltinCall() && ins.Constant == int64(asm.FnLoop):
			rewritten = append(rewritten, callLoop(ins.Symbol(), fmt.Sprint(".call", i), stepsOf(function))...)
		default:
			rewritten = append(rewritten, ins)
		}
	}
	for _, step := range steps {
		rewritten = append(rewritten, asGlobal(step+"_loop", signature, loopOver(step))...)
	}
	return rewritten
}

// stepsOf returns the functions whose addresses the code takes.
func stepsOf(code asm.Instructions) (steps []string) {
	for _, ins := range code {
		if ins.IsLoadOfFunctionPointer() && !slices.Contains(steps, ins.Reference()) {
			steps = append(steps, ins.Reference())
		}
	}
	return steps
}

func firstFunction(code asm.Instructions) asm.Instructions {
	if next := slices.IndexFunc(code[1:], func(ins asm.Instruction) bool { return btf.FuncMetadata(&ins) != nil }); next >= 0 {
		return code[:next+1]
	}
	return code
}

// callLoop takes the place of a call of bpf_loop. R2 has the index of a step, as clang can merge calls with different ones.
func callLoop(symbol, label string, steps []string) asm.Instructions {
	code := asm.Instructions{asm.Mov.Reg(asm.R4, asm.R2).WithSymbol(symbol)}
	for i, step := range steps {
		code = append(code, asm.LoadMem(asm.R2, asm.R3, 0, asm.DWord).WithSymbol(fmt.Sprint(label, ".", i)))
		if i < len(steps)-1 {
			code = append(code, asm.JNE.Imm(asm.R4, int32(i), fmt.Sprint(label, ".", i+1)))
		}
		code = append(code, asm.Call.Label(step+"_loop"), asm.Ja.Label(label))
	}
	return append(code, asm.Mov.Reg(asm.R0, asm.R0).WithSymbol(label))
}

// withLabels has each jump name its target, so that instructions can be inserted.
func withLabels(program asm.Instructions) asm.Instructions {
	program = slices.Clone(program)
	at := map[int]*asm.Instruction{}
	for it := program.Iterate(); it.Next(); {
		at[int(it.Offset)] = it.Ins
	}
	for offset, ins := range at {
		if op := ins.OpCode.JumpOp(); op == asm.InvalidJumpOp || op == asm.Call || op == asm.Exit {
			continue
		}
		to := offset + 1 + int(ins.Offset)
		if at[to].Symbol() == "" {
			*at[to] = at[to].WithSymbol(fmt.Sprint(".", to))
		}
		*ins = ins.WithReference(at[to].Symbol())
		ins.Offset = -1
	}
	return program
}

// globalSignature is long f(long, context). The verifier knows the context by the name of its structure, which for a
// tracepoint is that of a number.
func globalSignature(programType ebpf.ProgramType) *btf.FuncProto {
	name := map[ebpf.ProgramType]string{ebpf.PerfEvent: "bpf_perf_event_data", ebpf.TracePoint: "__u64"}[programType]
	long := &btf.Int{Name: "long", Size: 8, Encoding: btf.Signed}
	return &btf.FuncProto{Return: long, Params: []btf.FuncParam{
		{Name: "number", Type: long}, {Name: "context", Type: &btf.Pointer{Target: &btf.Struct{Name: name}}},
	}}
}

func asGlobal(name string, signature *btf.FuncProto, code asm.Instructions) asm.Instructions {
	first := code[0].WithSymbol(name).WithSource(asm.Comment(name))
	code[0] = btf.WithFuncMetadata(first, &btf.Func{Name: name, Type: signature, Linkage: btf.GlobalFunc})
	return code
}

// frameBytes returns how much stack a function uses. Clang either addresses a slot from the frame pointer, or
// copies that and adds to the copy at once.
func frameBytes(code asm.Instructions) int16 {
	var lowest int16
	for i, ins := range code {
		if ins.Src == asm.RFP && ins.OpCode.ALUOp() == asm.Mov {
			lowest = min(lowest, int16(code[i+1].Constant))
		} else if ins.Src == asm.RFP || ins.Dst == asm.RFP {
			lowest = min(lowest, ins.Offset)
		}
	}
	return (-lowest + 7) &^ 7
}

// makeWalk goes before a step. It replaces the context in R2 with a struct walk, which it puts under the step's frame.
func makeWalk(step string, frameBytes int16) asm.Instructions {
	context, capture := -frameBytes-16, -frameBytes-8
	return asm.Instructions{
		asm.StoreMem(asm.RFP, context, asm.R2, asm.DWord),
		asm.Mov.Reg(asm.R6, asm.R1),

		asm.StoreImm(asm.RFP, capture, 0, asm.Word), // the key
		asm.LoadMapPtr(asm.R1, 0).WithReference("captures"),
		asm.Mov.Reg(asm.R2, asm.RFP),
		asm.Add.Imm(asm.R2, int32(capture)),
		asm.FnMapLookupElem.Call(),
		asm.StoreMem(asm.RFP, capture, asm.R0, asm.DWord),

		asm.Mov.Reg(asm.R1, asm.R6),
		asm.Mov.Reg(asm.R2, asm.RFP),
		asm.Add.Imm(asm.R2, int32(context)),
		asm.JNE.Imm(asm.R0, 0, step+".body"),
		asm.Mov.Imm(asm.R0, 1),
		asm.Return(),
	}
}

// loopOver does as bpf_loop does: it calls a step up to R1 times, until that returns other than 0, and returns how often.
func loopOver(step string) asm.Instructions {
	// The verifier's time grows with the square of the turns, so each makes several calls.
	const maxSteps, stepsPerTurn = 4096, 32
	const times, context, done = asm.R6, asm.R7, asm.R8
	turn, end := step+".turn", step+".end"
	code := asm.Instructions{
		asm.Mov.Reg32(times, asm.R1), asm.Mov.Reg(context, asm.R2), asm.Mov.Imm(done, 0),
		asm.JGE.Imm(done, maxSteps, end).WithSymbol(turn),
	}
	for i := range stepsPerTurn {
		next := fmt.Sprint(step, ".next", i)
		code = append(code,
			asm.JGE.Reg(done, times, end),
			asm.Mov.Reg(asm.R1, done), asm.Mov.Reg(asm.R2, context), asm.Call.Label(step),
			asm.Add.Imm(done, 1),
			// The verifier puts off the branch that is taken, and can put off only 8,192.
			asm.JEq.Imm(asm.R0, 0, next), asm.Ja.Label(end),
			asm.Mov.Imm(asm.R0, 0).WithSymbol(next),
		)
	}
	return append(code, asm.Ja.Label(turn), asm.Mov.Reg(asm.R0, done).WithSymbol(end), asm.Return())
}
