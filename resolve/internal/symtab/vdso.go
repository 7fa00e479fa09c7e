package symtab

import (
	"bytes"
	"debug/elf"
	"slices"
)

func isVDSO(dynamic *elfSymbols) bool {
	const maxSymbols = 100
	return dynamic != nil && dynamic.count < maxSymbols && bytes.Contains(dynamic.strings, []byte("\x00linux-vdso.so.1\x00"))
}

// withJumpTargets names the bodies of the vdso's functions. The vdso is stripped,
// and some kernels export only a wrapper that jumps to a static function. That
// function takes the wrapper's name if the wrapper always jumps to its start, no
// other wrapper does, and an FDE gives its size.
func withJumpTargets(f *elf.File, functions []candidate) []candidate {
	const maxWrapper, maxFunctions = 64, 1000
	arch, ok := architectureOf(f)
	if !ok || len(functions) > maxFunctions {
		return functions
	}
	wrappers := map[uint64][]candidate{}
	for _, c := range functions {
		if c.size > maxWrapper {
			continue
		}
		if code, err := readLoaded(f, c.start, uint64(c.size)); err == nil {
			if target, ok := arch.tailJump(code, c.start); ok {
				wrappers[target] = append(wrappers[target], c)
			}
		}
	}
	frames, named := frameIndex{file: f}, len(functions)
	for target, from := range wrappers {
		body := from[0]
		body.start = target
		body.size, ok = frames.sizeOfFunctionAt(target)
		overlaps := func(c candidate) bool { return c.start < body.end() && body.start < c.end() }
		if ok && len(from) == 1 && !slices.ContainsFunc(functions[:named], overlaps) {
			functions = append(functions, body)
		}
	}
	slices.SortFunc(functions, inTableOrder)
	return functions
}
