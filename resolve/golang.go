package resolve

import (
	"debug/elf"

	"github.com/proffs/proffs/resolve/internal/gotab"
	"github.com/proffs/proffs/resolve/internal/spill"
)

// GoFunctions returns the functions of a Go program whose names have a prefix, even if it is stripped. Any other file has none.
//
// Deprecated: plumbing between proffs's own packages.
func GoFunctions(f *elf.File, prefix string) ([]elf.Symbol, error) {
	store := spill.NewBriefStore()
	defer store.Close()
	arrays := store.NewSet()
	table, err := gotab.Load(arrays, f)
	if table == nil {
		return nil, err
	}
	return table.Functions(prefix), arrays.Err()
}
