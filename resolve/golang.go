package resolve

import (
	"debug/elf"

	"github.com/proffs/proffs/resolve/internal/gotab"
)

// GoFunctions returns the functions of a Go program whose names have a prefix, even if it is stripped. Any other file has none.
//
// Deprecated: plumbing between proffs's own packages.
func GoFunctions(f *elf.File, prefix string) ([]elf.Symbol, error) {
	table, err := gotab.Load(nil, f)
	if table == nil {
		return nil, err
	}
	return table.Functions(prefix), nil
}
