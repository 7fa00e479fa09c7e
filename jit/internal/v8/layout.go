package v8

import (
	"errors"
	"fmt"

	"github.com/proffs/proffs/jit/internal/code"
)

// instanceType is the kind of a heap object, as its map has it.
type instanceType uint16

// offset is where a field is in its object.
type offset = uint16

// config is struct config of walker.bpf.c.
type config struct {
	FirstFunctionType, LastFunctionType, SharedType, ScopeType, ScriptType, DebugInfoType, BytecodeType instanceType

	FunctionShared, SharedScope, SharedScript, SharedLiteral offset
	ScopeFlags                                               offset
	FunctionScope                                            uint16 // a value of those flags' low bits
	ScopeLocals, ScopeRange                                  offset
	ScriptURL                                                offset
}

// layout is what is needed of one build of V8.
type layout struct {
	config
	mapType, codeType, wrapperType, interpreterDataType instanceType
	bytesType, trustedBytesType                         instanceType
	// headerType is that of the object whose body is the instructions: an InstructionStream, or in Node 18 the Code.
	headerType  instanceType
	headerBytes uint64

	bytecodePositions, bytecodeData               offset
	codeData, codePositions, codeFlags, codeBytes offset
	regexpKind, baselineKind                      uint32
	initializerKinds                              uint32 // how many kinds of function set the fields of an instance, and how many those of a class
	deoptLiterals, deoptShared                    int    // indexes in the deoptimization data
	opcodes                                       int    // how many there are
	// flagsInOffsets means that a source position table keeps two flags in each code offset, and not one in its sign.
	flagsInOffsets bool
	hasMaglev      bool // it is on by default, and maglev.go knows its tables
}

// What is the same in all versions.
const (
	mapInstanceType = 12
	arrayLength     = 8
	arrayData       = 16
	wrapped         = 8 // what an InstructionStream, an InterpreterData or a SharedFunctionInfoWrapper stands for
	sharedData      = 8
	debugInfoScript = 24

	scopeLocalCount  = 24
	maxInlinedLocals = 75 // with more, their names are in one table

	scriptSource, scriptName, scriptFirstLine, scriptID = 8, 16, 24, 64
)

// The slots of a JavaScript frame, as distances under its frame pointer.
const (
	slotContext        = 8
	slotFunction       = 16
	slotBytecode       = 32 // not in an optimized frame
	slotBytecodeOffset = 40 // only in an interpreted one
)

// version is V8's major and minor one.
type version [2]int32

const supported = "Node 18.3 and later 18, 20, 22, 24, 25 and 26"

// fixedLayout returns what a version does not publish, and the offsets that it must agree with if it does.
func fixedLayout(v version) (l layout, known bool) {
	opcodes := map[version]int{{10, 2}: 198, {11, 3}: 198, {12, 4}: 203, {13, 6}: 208, {14, 1}: 212, {14, 6}: 212}[v]
	l = layout{
		config: config{
			FunctionShared: 24, SharedScope: 16, SharedScript: 32, SharedLiteral: 52,
			ScopeFlags: 12, FunctionScope: 2, ScopeLocals: 32, ScriptURL: 104,
		},
		headerBytes: 128, bytecodePositions: 32, bytecodeData: 56, codeData: 16, codePositions: 24, codeFlags: 48, codeBytes: 40,
		regexpKind: 3, initializerKinds: 1, deoptLiterals: 2, deoptShared: 6, opcodes: opcodes,
	}
	if code.Host == code.ARM64 { // where code is aligned to 32 bytes, and not to 64
		l.headerBytes = 96
	}
	if v[0] >= 11 {
		l.ScriptURL, l.headerBytes, l.bytecodeData, l.codeBytes = 112, 16, 54, 56
	}
	if v[0] >= 12 {
		l.FunctionShared, l.headerBytes, l.bytecodePositions, l.bytecodeData = 32, 32, 24, 64
		l.codeData, l.codePositions, l.codeBytes = 8, 16, 52
	}
	if v[0] >= 13 {
		l.SharedScope, l.SharedScript, l.SharedLiteral = 24, 40, 60
		l.ScopeFlags, l.FunctionScope, l.ScopeRange, l.ScopeLocals = 8, 4, 32, 48
		l.codeFlags, l.codeBytes, l.deoptLiterals, l.deoptShared = 52, 56, 3, 7
	}
	l.hasMaglev, l.flagsInOffsets = v[0] >= 13, v[0] >= 14
	if v == (version{14, 6}) {
		l.regexpKind, l.initializerKinds = 4, 2
	}
	return l, opcodes != 0
}

// constants looks up what V8 publishes for debuggers, by the name after "v8dbg_".
type constants func(name string) (value int32, published bool)

// complete adds the numbers that only the build can tell, and checks the rest against it.
func (l *layout) complete(lookUp constants) error {
	for _, c := range []struct {
		name string
		want int
	}{
		{"TaggedSize", 8}, {"SmiShiftSize", 31}, // they differ with pointer compression
		{"class_Map__instance_type__uint16_t", mapInstanceType}, {"class_FixedArray__data__uintptr_t", arrayData},
		{"class_String__length__int32_t", stringLength}, {"class_Script__name__Object", scriptName},
		{"class_Script__line_ends__Object", scriptID - 8}, {"class_SharedFunctionInfo__flags__int", int(l.SharedLiteral) - 4},
		{"class_JSFunction__shared__SharedFunctionInfo", int(l.FunctionShared)}, {"scopeinfo_idx_first_vars", int(l.ScopeLocals)/8 - 1},
		{"class_BytecodeArray__data__uintptr_t", int(l.bytecodeData)}, {"class_Code__flags__uint32_t", int(l.codeFlags)},
		{"class_Code__instruction_size__int", int(l.codeBytes)}, {"class_InstructionStream__instruction_start__uintptr_t", int(l.headerBytes)},
		{"DeoptimizationDataLiteralArrayIndex", l.deoptLiterals}, {"DeoptimizationDataInliningPositionsIndex", l.deoptShared + 1},
		{"off_fp_function", -slotFunction}, {"off_fp_bytecode_array", -slotBytecode}, {"off_fp_bytecode_offset", -slotBytecodeOffset},
	} {
		if got, published := lookUp(c.name); published && int(got) != c.want {
			return fmt.Errorf("its V8 has %s %d and not %d, so it is a patched build or has compressed pointers", c.name, got, c.want)
		}
	}
	for _, t := range []struct {
		name     string
		into     *instanceType
		optional bool
	}{
		{"JSFunction__JS_FUNCTION", &l.FirstFunctionType, false}, {"SharedFunctionInfo__SHARED_FUNCTION_INFO", &l.SharedType, false},
		{"ScopeInfo__SCOPE_INFO", &l.ScopeType, false}, {"Script__SCRIPT", &l.ScriptType, false},
		{"DebugInfo__DEBUG_INFO", &l.DebugInfoType, false}, {"BytecodeArray__BYTECODE_ARRAY", &l.BytecodeType, false},
		{"InterpreterData__INTERPRETER_DATA", &l.interpreterDataType, false}, {"Map__MAP", &l.mapType, false},
		{"Code__CODE", &l.codeType, false}, {"InstructionStream__INSTRUCTION_STREAM", &l.headerType, l.headerBytes > codeAlignment},
		{"SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER", &l.wrapperType, true},
		{"ByteArray__BYTE_ARRAY", &l.bytesType, false}, {"TrustedByteArray__TRUSTED_BYTE_ARRAY", &l.trustedBytesType, true},
	} {
		value, published := lookUp("type_" + t.name + "_TYPE")
		if *t.into = instanceType(value); !published && !t.optional {
			return fmt.Errorf("its V8 does not publish v8dbg_type_%s_TYPE, so it is a patched build", t.name)
		} else if !published {
			*t.into = noType
		}
	}
	const constructorTypes = 15 // of classes, arrays and promises, which follow the plain function's
	if l.LastFunctionType = l.FirstFunctionType + constructorTypes; l.headerType == noType {
		l.headerType = l.codeType
	}
	if last, published := lookUp("LastJSFunctionType"); published {
		l.LastFunctionType = instanceType(last)
	}
	baseline, published := lookUp("CodeKindBaseline")
	if l.baselineKind = uint32(baseline); !published {
		return errors.New("its V8 does not publish v8dbg_CodeKindBaseline, so it is a patched build")
	}
	return nil
}
