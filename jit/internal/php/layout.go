package php

const major, oldestMinor, newestMinor = 8, 2, 5

// config is that of walker.bpf.c.
type config struct {
	executor
	CurrentFrame uint64
	functionLayout
}

// functionLayout is the offsets of handler in zend_internal_function, and of last, opcodes and filename in zend_op_array.
type functionLayout struct{ Handler, OplineCount, Oplines, File uint16 }

// layoutOf returns what a version's headers give. The second result is the offset of current_execute_data in
// executor_globals.
func layoutOf(minor int) (l functionLayout, currentFrame uint64) {
	switch minor {
	case 2:
		return functionLayout{72, 80, 88, 152}, 488
	case 3:
		return functionLayout{72, 76, 80, 144}, 488
	case 4:
		return functionLayout{88, 96, 104, 168}, 488
	}
	return functionLayout{88, 96, 104, 168}, 512
}
