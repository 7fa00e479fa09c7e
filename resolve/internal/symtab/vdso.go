package symtab

import (
	"bytes"
	"maps"
	"slices"

	"github.com/proffs/proffs/resolve/internal/spill"
)

func isVDSO(dynamic *elfSymbols) bool {
	const maxSymbols, maxStrings = 100, 8 << 10
	return dynamic != nil && dynamic.count < maxSymbols && bytes.Contains(dynamic.strings.Slice(0, maxStrings), []byte("\x00linux-vdso.so.1\x00"))
}

// addJumpTargets names the bodies of the vdso's functions. The vdso is stripped,
// and some kernels export only a wrapper that jumps to a static function. That
// function takes the wrapper's name if the wrapper always jumps to its start, no
// other wrapper does, and an FDE gives its size.
func (l *loader) addJumpTargets(bodies *spill.Sorter[entry]) {
	const maxWrapper, maxFunctions = 64, 1000
	arch, ok := architectureOf(l.file)
	if !ok || l.functions.Len() > maxFunctions {
		return
	}
	all := l.functions.Slice(0, maxFunctions)
	wrappers := map[uint64][]entry{}
	for i, e := range all {
		if isLast := i+1 == len(all) || all[i+1].earlier == 0; !isLast || e.size > maxWrapper {
			continue
		}
		if code, err := readLoaded(l.file, e.start, uint64(e.size)); err == nil {
			if target, ok := arch.tailJump(code, e.start); ok {
				wrappers[target] = append(wrappers[target], best(l.aliases(e, i)).entry)
			}
		}
	}
	frames := frameIndex{file: l.file}
	for _, target := range slices.Sorted(maps.Keys(wrappers)) {
		size, ok := frames.sizeOfFunctionAt(target)
		body := wrappers[target][0].lentTo(target, size)
		overlaps := func(e entry) bool { return e.start < body.end() && body.start < e.end() }
		if ok && len(wrappers[target]) == 1 && !slices.ContainsFunc(all, overlaps) {
			bodies.Add(body)
		}
	}
}
