package gotab

import (
	"bytes"
	"debug/elf"

	"github.com/proffs/proffs/resolve/internal/spill"
)

// Functions returns those whose names have a prefix, and are not very long. A size includes the padding that follows.
func (t *Table) Functions(prefix string) (found []elf.Symbol) {
	const longest = 256
	names := t.funcnametab.Window()
	for i, fn := range t.all() {
		if name, whole := spill.CString(&names, int(fn.name), longest); whole && bytes.HasPrefix(name, []byte(prefix)) {
			found = append(found, elf.Symbol{Name: string(name), Value: t.text + uint64(fn.entry), Size: t.maxSize(i)})
		}
	}
	return found
}
