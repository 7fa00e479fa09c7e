package symtab

import (
	"bytes"
	"cmp"
	"debug/elf"
	"slices"
	"strings"
)

// Several symbols at one address are either aliases of one function, or different
// functions that a linker or compiler has folded into one copy of their identical
// code. A symbol table does not say which, so this file goes by the names, their
// bindings and the toolchain. In doubt it reports folding: "a|b" is still true of
// aliases, whereas one name is false of folded code.

const (
	// nameSeparator joins the linkage names of shared code in Symbol.linkage. At the end, it says that some were left out.
	nameSeparator = "\x01"
	// maxSharers bounds the names kept for one address, and the work of comparing them.
	maxSharers = 64
	// maxShown is how many of them are shown.
	maxShown = 3
)

// mayFoldGlobals reports whether f was made by a tool that can fold exported C
// functions: lld, gold, mold or rustc. GNU ld cannot, and GCC folds only functions
// whose address does not matter: static ones, and C++ methods.
func mayFoldGlobals(f *elf.File) bool {
	const maxComment = 4096
	if f == nil {
		return false
	}
	if s := f.Section(".comment"); s != nil && s.ReaderAt != nil {
		comment, _ := readAt(s, 0, min(s.Size, maxComment))
		for _, tool := range []string{"LLD ", "mold ", "rustc "} {
			if bytes.Contains(comment, []byte(tool)) {
				return true
			}
		}
	}
	// Packaging removes .comment. Unlike GNU ld, lld and mold put read-only data before the code.
	frames, text := f.Section(".eh_frame"), f.Section(".text")
	return LinkedByGold(f) || frames != nil && text != nil && frames.Addr < text.Addr
}

// LinkedByGold reports whether gold made f, or the binary whose debug file f is.
func LinkedByGold(f *elf.File) bool { return f.Section(".note.gnu.gold-version") != nil }

// sharedNames returns the linkage names of the source functions among symbols of one
// start and size, or nil if they are all aliases of one. Mangled names all count, as
// only demangling shows that two are variants of one constructor.
func (t *Table) sharedNames(symbols []alias) []byte {
	if len(symbols) < 2 || symbols[0].is(unsized) {
		return nil
	}
	if len(symbols) == 2 && bytes.Equal(symbols[0].raw, symbols[1].raw) { // in .dynsym and .symtab
		return nil
	}
	sharers := distinctFunctions(symbols)
	if len(sharers) < 2 {
		return nil
	}
	var names [][]byte
	more := len(sharers) > maxSharers
	for _, aliases := range t.groupAliases(sharers[:min(len(sharers), maxSharers)]) {
		if slices.ContainsFunc(aliases, alias.isDefinition) {
			names = append(names, best(aliases).name)
		}
	}
	switch {
	case more && len(names) > 0:
		names = append(names, nil)
	case len(names) < 2:
		return nil
	}
	return bytes.Join(names, []byte(nameSeparator))
}

// distinctFunctions keeps one function symbol for each name, as .dynsym and .symtab repeat each other.
func distinctFunctions(symbols []alias) []alias {
	sharers := slices.DeleteFunc(slices.Clone(symbols), func(a alias) bool { return elf.ST_TYPE(a.info) != elf.STT_FUNC || len(a.name) == 0 })
	slices.SortFunc(sharers, func(a, b alias) int {
		if order := bytes.Compare(a.name, b.name); order != 0 {
			return order
		}
		// The first is kept: an exported symbol before a local one, and the default version before the others.
		return cmp.Or(falseFirst(a.is(static), b.is(static)), falseFirst(a.hasHiddenVersion(), b.hasHiddenVersion()),
			falseFirst(!a.is(versioned), !b.is(versioned)), cmp.Compare(a.info, b.info))
	})
	return slices.CompactFunc(sharers, func(a, b alias) bool { return bytes.Equal(a.name, b.name) })
}

// groupAliases puts symbols that areAliases, directly or through others, in one group.
func (t *Table) groupAliases(sharers []alias) (groups [][]alias) {
	for _, s := range sharers {
		merged := []alias{s}
		groups = slices.DeleteFunc(groups, func(group []alias) bool {
			related := slices.ContainsFunc(group, func(other alias) bool { return t.areAliases(s, other) })
			if related {
				merged = append(merged, group...)
			}
			return related
		})
		groups = append(groups, merged)
	}
	return groups
}

// isDefinition is false of the symbols that are nearly always made by an alias
// directive: weak C names, old versions, and an allocator's operator new and delete.
func (s alias) isDefinition() bool {
	if s.hasHiddenVersion() {
		return false
	}
	if !s.isMangled() {
		return elf.ST_BIND(s.info) != elf.STB_WEAK
	}
	return !slices.Contains([]string{"_Znw", "_Zna", "_Zdl", "_Zda"}, string(s.name[:min(len(s.name), 4)]))
}

func (t *Table) areAliases(a, b alias) bool {
	switch {
	case a.isMangled() || b.isMangled():
		return false
	case !a.is(static) && !b.is(static) && (!t.mayFoldGlobals || a.isReserved() && b.isReserved()): // __memcpy_evex, __memmove_evex
		return true
	}
	// libgomp exports its static gomp_loop_static_next as GOMP_loop_static_next.
	return a.is(static) != b.is(static) && bytes.EqualFold(a.name, b.name) || a.implements(b) || b.implements(a)
}

func (s alias) isMangled() bool { return isMangled(string(s.name[:min(len(s.name), 2)])) }

// isReserved recognises the C library's internal names.
func (s alias) isReserved() bool {
	return bytes.HasPrefix(s.name, []byte("__")) || bytes.HasPrefix(s.name, []byte("_IO_"))
}

// implements recognises the internal name of a public function: __libc_malloc for
// malloc, or parse_v2 for the versioned symbol parse@@V2.
func (s alias) implements(public alias) bool {
	const maxLength = 128
	if !s.isReserved() && (s.is(versioned) || !public.is(versioned)) || len(s.name) > maxLength || len(public.name) > len(s.name) {
		return false
	}
	return strings.Contains("_"+string(s.name)+"_", "_"+strings.TrimLeft(string(public.name), "_")+"_")
}

// joinNames formats each of the linkage names of one address, and joins the distinct results as "a|b".
func joinNames(linkageNames string, format func(string) string) string {
	if !strings.Contains(linkageNames, nameSeparator) {
		return format(linkageNames)
	}
	linkageNames, more := strings.CutSuffix(linkageNames, nameSeparator)
	var names []string
	for name := range strings.SplitSeq(linkageNames, nameSeparator) {
		if len(names) == maxSharers { // a name with the separator in it
			break
		}
		names = append(names, format(name))
	}
	return SharedName(names, more)
}

// SharedName names code that the named functions share, and perhaps more: "a|b", or "a|b|c|…". It reorders names.
func SharedName(names []string, more bool) string {
	const cut = "|…"
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > maxShown {
		names, more = names[:maxShown], true
	}
	if len(names) == 1 && !more {
		return names[0]
	}
	if len(strings.Join(names, "|"))+len(cut) > maxName {
		for i, name := range names {
			names[i] = shortenTo(name, (maxName-len(cut))/len(names)-1)
		}
	}
	if more {
		return strings.Join(names, "|") + cut
	}
	return strings.Join(names, "|")
}

// areSeveralFunctions is false of one linkage name, and of the variants of one C++ constructor or destructor.
func areSeveralFunctions(linkageNames string) bool {
	first, rest, several := strings.Cut(linkageNames, nameSeparator)
	return several && (isRust(first) || joinNames(rest, signature) != signature(first))
}
