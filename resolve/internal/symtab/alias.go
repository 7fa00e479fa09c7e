package symtab

import (
	"bytes"
	"cmp"
	"debug/elf"
	"slices"

	"github.com/proffs/proffs/resolve/internal/spill"
)

// An alias is one of the symbols at an address, with its name read.
type alias struct {
	entry
	raw  []byte
	name []byte // without its version or clone suffix
}

// alias reads an entry's name. One too long to demangle is cut just past that limit; one with no end is empty.
func (t *Table) alias(e entry) alias {
	strings := t.strings[e.flags&tableBits].Window()
	raw, ended := spill.CString(&strings, int(e.name), maxMangled+1)
	if !ended && len(raw) <= maxMangled {
		return alias{entry: e}
	}
	if t.isGo {
		return alias{e, raw, bytes.TrimSuffix(raw, []byte(".abi0"))}
	}
	name := raw
	if at := bytes.IndexByte(name, '@'); at > 0 {
		name = name[:at]
	}
	if bytes.IndexByte(name, '.') > 0 {
		name = name[:len(TrimClone(string(name)))]
	}
	return alias{e, raw, name}
}

// best returns the name that a person expects: malloc before __libc_malloc, and that before __GI___libc_malloc.
func best(aliases []alias) alias { return slices.MinFunc(aliases, compareAliases) }

func compareAliases(a, b alias) int {
	x, y := a.name, b.name
	isLocal := func(a alias) bool { return elf.ST_BIND(a.info) == elf.STB_LOCAL }
	isWeak := func(a alias) bool { return elf.ST_BIND(a.info) == elf.STB_WEAK }
	underscores := func(name []byte) int { return len(name) - len(bytes.TrimLeft(name, "_")) }
	isInternal := func(name []byte) bool { return bytes.HasPrefix(name, []byte("__GI_")) }
	byLength := cmp.Compare(len(x), len(y)) // pread, not pread64
	if isLocal(a) {
		byLength = -byLength // __memmove_evex, which __memcpy_evex is an alias of
	}
	return cmp.Or(
		falseFirst(len(x) == 0, len(y) == 0),
		cmp.Compare(a.kindRank(), b.kindRank()),
		falseFirst(isInternal(x), isInternal(y)),
		cmp.Compare(underscores(x), underscores(y)),
		falseFirst(isLocal(a), isLocal(b)),
		falseFirst(a.hasHiddenVersion(), b.hasHiddenVersion()), // lseek, not llseek
		falseFirst(isWeak(a), isWeak(b)),                       // strchr, not index
		byLength,
		bytes.Compare(x, y),
	)
}

// hasHiddenVersion recognises name@VERSION, as against the default name@@VERSION.
func (a alias) hasHiddenVersion() bool {
	return a.is(hiddenVersion) || bytes.Count(a.raw, []byte("@")) == 1
}

// kindRank puts an indirect function before its resolver, whose address it has,
// and any function before a label.
func (a alias) kindRank() int {
	return slices.Index([]elf.SymType{elf.STT_GNU_IFUNC, elf.STT_FUNC, elf.STT_NOTYPE, elf.STT_OBJECT}, elf.ST_TYPE(a.info))
}
