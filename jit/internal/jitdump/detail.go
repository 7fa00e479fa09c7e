package jitdump

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/codemap"
	"github.com/proffs/proffs/jit/internal/jitsym"
)

const (
	debugFields = 16 // code_addr and nr_entry
	entryFields = 16 // code_addr, line and discriminator; the file's name follows
	// lineBias is what V8 and LLVM add to the addresses of lines: the ELF header that perf once put before the code.
	lineBias = 64
	// maxLineLead is how far before its code a line may start. Erlang puts a function's first at the header before it.
	maxLineLead = 128
	// sameFile stands for the file of the entry before.
	sameFile = "\xff"
)

// detailOf joins a load to the bodies of the debug and unwinding records that came before it. Either may be nil.
func (p *replay) detailOf(load record, debug, unwinding []byte) *codemap.Detail {
	if debug == nil && unwinding == nil {
		return nil
	}
	var detail codemap.Detail
	if symbol := jitsym.Parse(load.symbol); symbol.Kind == jitsym.V8 {
		// All of V8's frames keep the frame pointer. It gives tables for one tier only, so they would add nothing.
		detail.Lines = v8Lines(debug, load, symbol.File)
	} else {
		detail.Lines = p.linesOf(debug, load)
		detail.Table = parseTable(unwinding, load)
	}
	if detail.Lines == nil && detail.Table == nil {
		return nil
	}
	return &detail
}

// linesOf decides whether a debug record's addresses have lineBias added. LLVM adds it, and has a line for each
// function's first byte, so its first line is at exactly the bias. A line at a smaller offset shows that this dump's
// writer adds none.
func (p *replay) linesOf(debug []byte, load record) []codemap.Line {
	entries, _ := parseEntries(debug, 0)
	lines, _ := linesWithin(entries, load.start, load.end)
	if p.unbiased = p.unbiased || len(lines) > 0 && lines[0].Offset < lineBias; p.unbiased {
		return lines
	}
	if biased, _ := linesWithin(entries, load.start+lineBias, load.end+lineBias); len(biased) > 0 && biased[0].Offset == 0 {
		return biased
	}
	return lines
}

// v8Lines works around the V8 of Node 18 and 20, which writes garbage in place of a script's name. The garbage is as long as
// the name, so the entries can still be read if they are all of the function's own script.
func v8Lines(debug []byte, load record, script string) []codemap.Line {
	if debug == nil {
		return nil
	}
	start, end := load.start+lineBias, load.end+lineBias
	lines, ok := parseLines(debug, start, end, 0)
	if ok && !slices.ContainsFunc(lines, func(l codemap.Line) bool { return !isScriptName(l.File) }) {
		for i := range lines {
			lines[i].File = jitsym.ScriptPath(lines[i].File)
		}
		return lines
	}
	for _, length := range []int{len(script), len("file://") + len(script)} {
		if lines, ok = parseLines(debug, start, end, length); ok {
			for i := range lines {
				lines[i].File = script
			}
			return lines
		}
	}
	return nil
}

func isScriptName(name string) bool {
	return name != "" && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

// parseLines reads a debug record whose layout is in doubt, so all its addresses must lie within [start, end].
func parseLines(body []byte, start, end uint64, nameLength int) ([]codemap.Line, bool) {
	entries, ok := parseEntries(body, nameLength)
	if lines, all := linesWithin(entries, start, end); ok && all {
		return lines, true
	}
	return nil, false
}

// lineEntry gives the line of the code from an address on.
type lineEntry struct {
	address uint64
	number  int32
	file    string
}

// parseEntries reads a debug record, in order of address. Names end at a NUL, or have nameLength bytes before it if that
// is not 0.
func parseEntries(body []byte, nameLength int) ([]lineEntry, bool) {
	if len(body) < debugFields {
		return nil, false
	}
	var entries []lineEntry
	var file string
	count, body := order.Uint64(body[8:]), body[debugFields:]
	// Node 18 names the script only in the first entry, and has sameFile in the others.
	namedOnce := count > uint64(len(body)/(entryFields+nameLength+1))
	for i := range count {
		if namedOnce && i > 0 {
			nameLength = 0
		}
		if len(body) <= entryFields+nameLength {
			return nil, false
		}
		rest := body[entryFields:]
		length := cmp.Or(nameLength, bytes.IndexByte(rest, 0))
		if length < 0 || length > codemap.MaxSymbol || rest[length] != 0 {
			return nil, false
		}
		if name := rest[:length]; string(name) != sameFile && string(name) != file {
			file = string(name)
		}
		entries = append(entries, lineEntry{order.Uint64(body), int32(order.Uint32(body[8:])), file})
		body = rest[length+1:]
	}
	slices.SortStableFunc(entries, func(a, b lineEntry) int { return cmp.Compare(a.address, b.address) })
	return entries, true
}

// linesWithin returns the lines of the code in [start, end], and whether all the entries lie there.
func linesWithin(entries []lineEntry, start, end uint64) (lines []codemap.Line, all bool) {
	all = true
	for _, e := range entries {
		within := start <= e.address && e.address <= end && e.address-start <= math.MaxUint32
		if all = all && within; within || e.address < start && start-e.address <= maxLineLead {
			lines = append(lines, codemap.Line{Offset: uint32(max(e.address, start) - start), Number: e.number, File: e.file})
		}
	}
	// Runtimes give an entry for each column, and a line is enough.
	lines = slices.CompactFunc(lines, func(a, b codemap.Line) bool { return a.Number == b.Number && a.File == b.File })
	return slices.Clone(lines), all
}

// parseTable reads unwinding_size, eh_frame_hdr_size and mapped_size, then an .eh_frame and its header. The specification
// has the header first, but perf, V8 and CPython do not. Relative pointers take the table to follow the code at the next
// multiple of 8 bytes, which is where perf puts it.
func parseTable(body []byte, load record) *code.UnwindTable {
	const fields = 24
	if len(body) < fields {
		return nil
	}
	size, headerSize := order.Uint64(body), order.Uint64(body[8:])
	if size > uint64(len(body)-fields) || headerSize >= size {
		return nil
	}
	return &code.UnwindTable{EHFrame: body[fields:][:size-headerSize], Address: load.start + (load.end-load.start+7)&^7}
}

// moved returns the detail of code that has moved by some distance.
func moved(detail *codemap.Detail, distance uint64) *codemap.Detail {
	if detail == nil || detail.Table == nil {
		return detail
	}
	table := code.UnwindTable{EHFrame: detail.Table.EHFrame, Address: detail.Table.Address + distance}
	return &codemap.Detail{Lines: detail.Lines, Table: &table}
}
