package gotab

import (
	"bytes"
	"debug/elf"
)

// Functions returns those whose names have a prefix, and are not very long. A size includes the padding that follows.
func (t *Table) Functions(prefix string) (found []elf.Symbol) {
	const longest = 256
	for i, fn := range t.functions {
		name := t.funcnametab[min(int(fn.name), len(t.funcnametab)):]
		if name, _, whole := bytes.Cut(name[:min(len(name), longest)], []byte{0}); whole && bytes.HasPrefix(name, []byte(prefix)) {
			found = append(found, elf.Symbol{Name: string(name), Value: t.text + uint64(fn.entry), Size: t.maxSize(i)})
		}
	}
	return found
}
