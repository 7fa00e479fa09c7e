package event

import (
	"debug/elf"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/proffs/proffs/collector/internal/probesite"
	"github.com/proffs/proffs/collector/refusal"
)

const (
	maxMangledBytes  = 4096
	maxDemangledBits = 13 // a short mangled name can expand exponentially
	maxLocations     = 64
)

var (
	// A clone is a whole copy of a function that the compiler has specialised, and that callers enter instead.
	clonePattern = regexp.MustCompile(`(\.(isra|constprop|lto_priv|llvm)\.\d+)+$`)
	// A fragment is entered from its function, so a probe there would count a call twice.
	fragmentPattern = regexp.MustCompile(`\.(cold|part)(\.|$)`)
)

// parseUprobe splits PATH:SYMBOL at the last colon that is part of neither "::" nor a tag such as "[abi:cxx11]".
func parseUprobe(target string) (Event, error) {
	i := strings.LastIndex(strings.NewReplacer("::", "__", "[abi:", "_____").Replace(target), ":")
	if i <= 0 || i == len(target)-1 {
		return Event{}, refusal.New(refusal.Invalid, "a uprobe needs a file and a function; write uprobe:PATH:SYMBOL, such as uprobe:/usr/bin/bash:readline")
	}
	path, symbol := target[:i], target[i+1:]
	if !strings.HasPrefix(path, "/") {
		return Event{}, refusal.New(refusal.Invalid, "the uprobe's path %q is not absolute; give it from /", path)
	}
	if (symbol == "u" || symbol == "k") && strings.Contains(path, ":") {
		return Event{}, refuseModifiers("uprobe:"+path, symbol)
	}
	return Event{Name: "uprobe:" + target, Kind: Uprobe, Unit: unitEvents, Path: path, Symbol: symbol}, nil
}

// uprobeLocations returns FILE:OFFSET for each function of that name. Naming the file by descriptor makes the kernel
// probe the same file that was read, whatever characters its path has and even if it has been replaced.
func uprobeLocations(e Event, binary *os.File) ([]string, error) {
	info, err := binary.Stat()
	if err != nil {
		return nil, refusal.New(refusal.Failed, "cannot read %q: %w", e.Path, err)
	}
	if !info.Mode().IsRegular() {
		return nil, refusal.New(refusal.Invalid, "%q is not a regular file; give the path of a program or a library", e.Path)
	}
	offsets, err := entryOffsets(binary, e.Path, e.Symbol)
	var locations []string
	for _, offset := range offsets {
		locations = append(locations, fmt.Sprintf("%s:%#x", descriptorPath(binary.Fd()), offset))
	}
	return locations, err
}

// entryOffsets finds where in the file to probe the calls of the functions called name. Overloads, clones and static
// functions can share a name, and reports show them as one method.
func entryOffsets(binary io.ReaderAt, path, name string) ([]uint64, error) {
	f, err := probesite.Open(binary)
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "%q is not a readable ELF file: %w; give the path of a program or a library", path, err)
	}
	matches, others := matchFunctions(f.Functions, name)
	if len(matches) == 0 {
		advice := "it may be inlined, or defined in a library"
		if f.SectionByType(elf.SHT_SYMTAB) == nil {
			advice = "the file is stripped, so only the functions that it exports can be probed"
		}
		return nil, refusal.New(refusal.NotFound, "%q has no function %q%s", path, name, suggest(name, others, advice))
	}
	var offsets []uint64
	for _, s := range matches {
		if elf.ST_TYPE(s.Info) == elf.STT_GNU_IFUNC {
			return nil, refusal.New(refusal.Unsupported,
				"%q only chooses an implementation when %q is loaded (an IFUNC); probe the one that the file methods shows", name, path)
		}
		site, ok := f.Entry(s, probesite.Needs{})
		if !ok {
			return nil, refusal.New(refusal.Invalid, "%q names %q but lacks its code; give the program itself, not a debug or object file", path, name)
		}
		offsets = append(offsets, site.Offset)
	}
	slices.Sort(offsets)
	if offsets = slices.Compact(offsets); len(offsets) > maxLocations {
		return nil, refusal.New(refusal.TooLarge, "%d functions are named %q, and the limit is %d; give one's mangled name", len(offsets), name, maxLocations)
	}
	return offsets, nil
}

// matchFunctions accepts a linkage name, or a demangled one with or without parameters. It also returns the names of
// the functions that did not match.
func matchFunctions(functions []elf.Symbol, name string) (matches []elf.Symbol, others []string) {
	for _, s := range functions {
		if s.Name != name && fragmentPattern.MatchString(s.Name) {
			continue
		}
		linkage, _, _ := strings.Cut(s.Name, "@") // a symbol version
		linkage = clonePattern.ReplaceAllString(linkage, "")
		plain := demangled(linkage, demangle.NoParams)
		if name == s.Name || name == linkage || name == plain ||
			strings.Contains(name, "(") && withoutSpaces(name) == withoutSpaces(demangled(linkage)) {
			matches = append(matches, s)
		} else {
			others = append(others, plain)
		}
	}
	return matches, others
}

func demangled(linkage string, options ...demangle.Option) string {
	if len(linkage) > maxMangledBytes {
		return linkage
	}
	return demangle.Filter(linkage, append(options, demangle.MaxLength(maxDemangledBits))...)
}

func withoutSpaces(name string) string { return strings.ReplaceAll(name, " ", "") }
