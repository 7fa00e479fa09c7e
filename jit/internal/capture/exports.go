package capture

import (
	"cmp"
	"fmt"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/jit/internal/remote"
)

// Exporter tells the file that has a runtime. Its name alone does not, since a python3 may only load the libpython3.
type Exporter struct {
	Detect  func(code.Mapping) bool
	Symbol  string // which that file exports
	Command string // such as "python"
	Product string // such as "CPython"
}

// Find returns the first such file, and its exports.
func (e Exporter) Find(memory *remote.Memory, maps []code.Mapping) (code.Mapping, *elfsym.Exports, error) {
	var failure error
	for _, m := range maps {
		if !e.Detect(m) {
			continue
		}
		exports, err := elfsym.ExportsOf(memory, m)
		if err == nil && exports.Lookup(e.Symbol).Address != 0 {
			return m, exports, nil
		} else if err == nil {
			err = exports.Err()
		}
		failure = cmp.Or(failure, err)
	}
	return code.Mapping{}, nil, cmp.Or(failure,
		fmt.Errorf("this %s does not export %s, so it is not %s, or it is linked with -static", e.Command, e.Symbol, e.Product))
}

// ProgramOf returns the exports of the program that has loaded a library, or nil. The linker may have moved some of
// the library's variables there.
func ProgramOf(memory *remote.Memory, maps []code.Mapping, library code.Mapping) *elfsym.Exports {
	if maps[0].Path == library.Path || maps[0].Path == "" {
		return nil
	}
	exports, _ := elfsym.ExportsOf(memory, maps[0]) // a program that exports nothing has none of them
	return exports
}
