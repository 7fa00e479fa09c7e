package symtab

import (
	"bytes"
	"cmp"
	"debug/elf"
	"slices"
)

// compareAliases puts first the name that a person expects: malloc before
// __libc_malloc, and that before __GI___libc_malloc.
func (l *loader) compareAliases(a, b candidate) int {
	x, y := l.nameOf(a), l.nameOf(b)
	isLocal := func(c candidate) bool { return elf.ST_BIND(c.info) == elf.STB_LOCAL }
	isWeak := func(c candidate) bool { return elf.ST_BIND(c.info) == elf.STB_WEAK }
	underscores := func(name []byte) int { return len(name) - len(bytes.TrimLeft(name, "_")) }
	isInternal := func(name []byte) bool { return bytes.HasPrefix(name, []byte("__GI_")) }
	byLength := cmp.Compare(len(x), len(y)) // pread, not pread64
	if isLocal(a) {
		byLength = -byLength // __memmove_evex, which __memcpy_evex is an alias of
	}
	return cmp.Or(
		cmp.Compare(kindRank(a), kindRank(b)),
		falseFirst(isInternal(x), isInternal(y)),
		cmp.Compare(underscores(x), underscores(y)),
		falseFirst(isLocal(a), isLocal(b)),
		falseFirst(l.hasHiddenVersion(a), l.hasHiddenVersion(b)), // lseek, not llseek
		falseFirst(isWeak(a), isWeak(b)),                         // strchr, not index
		byLength,
		bytes.Compare(x, y),
	)
}

// hasHiddenVersion recognises name@VERSION, as against the default name@@VERSION.
func (l *loader) hasHiddenVersion(c candidate) bool {
	return c.hiddenVersion || bytes.Count(l.rawName(c), []byte("@")) == 1
}

// kindRank puts an indirect function before its resolver, whose address it has,
// and any function before a label.
func kindRank(c candidate) int {
	return slices.Index([]elf.SymType{elf.STT_GNU_IFUNC, elf.STT_FUNC, elf.STT_NOTYPE, elf.STT_OBJECT}, elf.ST_TYPE(c.info))
}

func (l *loader) rawName(c candidate) []byte { return cString(l.tables[c.table].strings, c.name) }

// nameOf returns a linkage name without its version or clone suffix.
func (l *loader) nameOf(c candidate) []byte {
	name := l.rawName(c)
	if l.isGo {
		return bytes.TrimSuffix(name, []byte(".abi0"))
	}
	if at := bytes.IndexByte(name, '@'); at > 0 {
		name = name[:at]
	}
	if bytes.IndexByte(name, '.') > 0 {
		name = name[:len(TrimClone(string(name)))]
	}
	return name
}
