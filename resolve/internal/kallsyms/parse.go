package kallsyms

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/proffs/proffs/resolve/internal/symtab"
)

// errHidden is wrapped by Load's error when the kernel lists every address as 0.
var errHidden = errors.New("/proc/kallsyms hides its addresses from this user; " +
	"run with CAP_SYSLOG (sudo) and sysctl kernel.kptr_restrict at most 1, " +
	"or set kernel.kptr_restrict to 0 and kernel.perf_event_paranoid to at most 1")

const (
	// pageSize is the smallest unit in which any machine allocates module text.
	pageSize = 4096
	// bpfChunk is the unit in which BPF code is allocated.
	bpfChunk = 64
	// maxPadding is the most that counts as the way into the function after it.
	maxPadding = 128
)

// A kind classifies a symbol of kallsyms. Of several at one address, the lowest kind wins.
type kind uint8

const (
	globalCode kind = iota
	localCode
	weakCode
	padding  // __pfx_f or __cfi_f: the bytes before f, which may run on the way into it
	boundary // data, or a section's start or end symbol: it only ends the function before it
)

type symbol struct {
	addr  uint64
	name  uint32 // offset in symbolList.names
	owner uint16 // index in symbolList.owners
	kind  kind
}

// A symbolList holds the symbols of /proc/kallsyms that name code or mark its end.
type symbolList struct {
	symbols []symbol
	names   []byte
	owners  []string // "" for the kernel, then modules
	dynamic []dynamicSymbol
}

// parse reads lines of the form "ffffffffc0a01000 t name\t[module]".
func parse(r io.Reader) (*symbolList, error) {
	// Sized for a distribution's kernel: growing would leave several copies as garbage.
	l := &symbolList{owners: []string{""}, symbols: make([]symbol, 0, 1<<17), names: make([]byte, 0, 2<<20)}
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, 64<<10), 64<<10)
	visible, pastText := false, false
	for scanner.Scan() {
		const nameAt = len("0123456789abcdef t ")
		text := scanner.Bytes()
		var raw [8]byte
		if len(text) <= nameAt {
			continue // the kernel can list a symbol with no name
		}
		if _, err := hex.Decode(raw[:], text[:16]); err != nil {
			return nil, fmt.Errorf("/proc/kallsyms has the malformed line %.80q", text)
		}
		addr := binary.BigEndian.Uint64(raw[:])
		name, owner, _ := bytes.Cut(text[nameAt:], []byte("\t"))
		owner = bytes.Trim(owner, "[]")
		if addr == 0 || len(name) == 0 {
			continue
		}
		visible = true
		switch {
		case string(owner) == "bpf":
			// Programs are packed, and unlisted ones such as seccomp filters lie
			// between them. Until the size is known, only this much is sure.
			l.dynamic = append(l.dynamic, dynamicSymbol{addr, bpfChunk - addr%bpfChunk, string(name), true})
		case bytes.HasPrefix(owner, []byte("__builtin__")): // pages of ftrace and kprobes
			l.dynamic = append(l.dynamic, dynamicSymbol{addr, pageSize - addr%pageSize, string(name), true})
		case len(owner) > 0:
			l.add(addr, kindOf(text[17], name), name, owner)
		case !pastText:
			// The kernel's own symbols come in order. After _etext there is only
			// data, and code that was freed at the end of boot.
			l.add(addr, kindOf(text[17], name), name, nil)
			pastText = string(name) == "_etext"
		}
	}
	if err := scanner.Err(); err != nil {
		return nil, fmt.Errorf("reading /proc/kallsyms: %w", err)
	}
	if !visible {
		return nil, errHidden
	}
	return l, nil
}

func kindOf(letter byte, name []byte) kind {
	has := func(prefix string) bool { return bytes.HasPrefix(name, []byte(prefix)) }
	ends := func(suffix string) bool { return bytes.HasSuffix(name, []byte(suffix)) }
	switch {
	case letter != 'T' && letter != 't' && letter != 'W' && letter != 'w':
		return boundary
	case has("__pfx_"), has("__cfi_"):
		return padding
	case string(name) == "_text", string(name) == "_stext", string(name) == "_etext", string(name) == "__pi__text",
		has("__") && (ends("_text_start") || ends("_text_end")), has("__start_") && ends("_text"), has("__stop_") && ends("_text"):
		return boundary
	case letter == 'T':
		return globalCode
	case letter == 't':
		return localCode
	}
	return weakCode
}

// isLabel recognises an assembler's local label inside a function.
func isLabel(name []byte) bool { return name[0] == '$' || name[0] == '.' }

func (l *symbolList) add(addr uint64, kind kind, name, owner []byte) {
	if isLabel(name) {
		return
	}
	entry := symbol{addr: addr, kind: kind}
	if len(owner) > 0 {
		// A module's symbols are listed together.
		if l.owners[len(l.owners)-1] != string(owner) {
			l.owners = append(l.owners, string(owner))
		}
		entry.owner = uint16(len(l.owners) - 1)
	}
	if kind < padding {
		if bytes.IndexByte(name, '.') > 0 {
			name = name[:len(symtab.TrimClone(string(name)))]
		}
		entry.name = uint32(len(l.names))
		l.names = append(append(l.names, name...), '\n')
	}
	l.symbols = append(l.symbols, entry)
}

func (l *symbolList) nameOf(e symbol) []byte {
	if e.kind >= padding {
		return nil
	}
	name := l.names[e.name:]
	return name[:bytes.IndexByte(name, '\n')]
}

// compare sorts by address, and aliases with the name that a person expects first.
func (l *symbolList) compare(a, b symbol) int {
	if a.addr != b.addr {
		return cmp.Compare(a.addr, b.addr)
	}
	x, y := l.nameOf(a), l.nameOf(b)
	underscores := func(name []byte) int { return len(name) - len(bytes.TrimLeft(name, "_")) }
	return cmp.Or(
		cmp.Compare(max(a.kind, weakCode), max(b.kind, weakCode)), // any code first
		cmp.Compare(underscores(x), underscores(y)),
		cmp.Compare(a.kind, b.kind),
		cmp.Compare(len(x), len(y)),
		bytes.Compare(x, y),
	)
}

// functions gives each symbol of code its extent, and packs the names.
func (l *symbolList) functions(modules map[string]module) ([]function, string) {
	slices.SortFunc(l.symbols, l.compare)
	symbols := slices.CompactFunc(l.symbols, func(a, b symbol) bool { return a.addr == b.addr })
	count, size := 0, 0
	for _, e := range symbols {
		if e.kind < padding {
			count, size = count+1, size+len(l.nameOf(e))+1
		}
	}
	functions := make([]function, 0, count)
	var names strings.Builder
	names.Grow(size)
	for i, e := range symbols {
		if e.kind >= padding {
			continue
		}
		start, end := e.addr, l.end(e, symbols[i+1:], modules)
		if before := symbols[max(i-1, 0)]; before.kind == padding && start-before.addr <= maxPadding {
			start = before.addr
		}
		if end > e.addr && end-start <= math.MaxUint32 {
			functions = append(functions, function{start, uint32(end - start), uint32(names.Len())})
			names.Write(l.nameOf(e))
			names.WriteByte('\n')
		}
	}
	return functions, names.String()
}

// end returns the address up to which the code certainly belongs to e.
func (l *symbolList) end(e symbol, later []symbol, modules map[string]module) uint64 {
	end := e.addr - e.addr%pageSize + pageSize
	if len(later) == 0 {
		return end
	}
	next := later[0]
	if next.owner == e.owner {
		// A module's data may be far from its text, with others' code between.
		m := modules[l.owners[e.owner]]
		if e.owner == 0 || next.kind != boundary && m.holds(e.addr) && m.holds(next.addr) {
			return next.addr
		}
	}
	return min(end, next.addr)
}

// A module's text starts at base. Its size includes its data, wherever that is.
type module struct{ base, size uint64 }

func (m module) holds(addr uint64) bool { return addr-m.base < m.size }

// parseModules reads lines of the form "name size users dependents state address".
func parseModules(text string) map[string]module {
	modules := map[string]module{}
	for row := range strings.Lines(text) {
		fields := strings.Fields(row)
		if len(fields) < 6 {
			continue
		}
		size, sizeErr := strconv.ParseUint(fields[1], 10, 64)
		base, baseErr := strconv.ParseUint(fields[5], 0, 64)
		if sizeErr == nil && baseErr == nil {
			modules[strings.Clone(fields[0])] = module{base, size}
		}
	}
	return modules
}
