package cfi

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var readelfNames = strings.Fields("rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 ra")

// A readelfRow is a line of `readelf --debug-dump=frames-interp`.
type readelfRow struct {
	from, to uint64
	cells    map[string]string // by column heading
}

func readelfRows(t testing.TB, path string) []readelfRow {
	text := run(t, "readelf", "--wide", "--debug-dump=no-follow-links,frames-interp", path)
	text = regexp.MustCompile(` \(\w+\)`).ReplaceAllString(text, "") // "r5 (rdi)"
	var rows []readelfRow
	initial := map[string]map[string]string{}
	for record := range strings.SplitSeq(text, "\n\n") {
		lines := strings.Split(strings.TrimSpace(record), "\n")
		head := strings.Fields(lines[0])
		if len(head) < 6 || head[3] != "CIE" && head[3] != "FDE" {
			continue
		}
		var own []readelfRow
		for _, line := range lines[min(2, len(lines)):] {
			headings, cells := strings.Fields(lines[1]), strings.Fields(line)
			r := readelfRow{cells: map[string]string{}}
			r.from, _ = strconv.ParseUint(cells[0], 16, 64)
			for i, cell := range cells {
				r.cells[headings[i]] = cell
			}
			own = append(own, r)
		}
		if head[3] == "CIE" {
			if len(own) > 0 {
				initial["cie="+head[0]] = own[0].cells
			}
			continue
		}
		var start, end uint64
		if _, err := fmt.Sscanf(head[5], "pc=%x..%x", &start, &end); err != nil {
			t.Fatalf("%q: %v", lines[0], err)
		}
		if len(own) == 0 {
			own = []readelfRow{{from: start, cells: initial[head[4]]}}
		}
		for _, r := range slices.Backward(own) {
			if r.from < end {
				r.to, end = end, r.from
				rows = append(rows, r)
			}
		}
	}
	return rows
}

func (r *row) readelfCells() map[string]string {
	cells := map[string]string{"CFA": "exp"}
	if !r.cfa.byExpression {
		cells["CFA"] = fmt.Sprintf("%s%+d", readelfNames[r.cfa.reg], r.cfa.offset)
	}
	for reg, c := range r.columns {
		if c.kind != unspecified {
			cells[readelfNames[reg]] = [...]string{
				undefined: "u", sameValue: "s", atExpression: "exp", isExpression: "vexp",
				atOffset: fmt.Sprintf("c%+d", c.number), isOffset: fmt.Sprintf("v%+d", c.number),
				inRegister: fmt.Sprintf("r%d", c.number),
			}[c.kind]
		}
	}
	return cells
}

func checkRows(t *testing.T, table *Table, rows []readelfRow) {
	t.Helper()
	if len(rows) < 5 {
		t.Fatalf("readelf gave only %d rows", len(rows))
	}
	starts := map[uint64]bool{}
	for _, want := range rows {
		starts[want.from] = true
	}
	for _, want := range rows {
		var got interpreter
		if !table.runTo(&got, want.from) {
			t.Fatalf("no row at %#x", want.from)
		}
		cells := got.readelfCells()
		for _, name := range append([]string{"CFA"}, readelfNames...) {
			// readelf prints "u" for an unspecified register too.
			if g, w := cells[name], want.cells[name]; g != w && (g != "" || w != "u") {
				t.Fatalf("at %#x, %s is %q; readelf says %q", want.from, name, g, w)
			}
		}
		first, _ := table.Rule(want.from)
		if last, _ := table.Rule(want.to - 1); first != last || first == nil {
			t.Fatalf("the rule changes within %#x..%#x", want.from, want.to)
		}
		if _, ok := table.Rule(want.to); ok != starts[want.to] {
			t.Fatalf("a rule at %#x: %v; readelf disagrees", want.to, ok)
		}
	}
}

func TestLibrariesMatchReadelf(t *testing.T) {
	for _, name := range []string{"libc.so.6", "libstdc++.so.6", "ld-linux-x86-64.so.2"} {
		t.Run(name, func(t *testing.T) {
			path := systemLibrary(t, name)
			table, _ := mustLoad(t, readFile(t, path))
			checkRows(t, table, readelfRows(t, path))
		})
	}
}

func TestProgramsMatchReadelf(t *testing.T) {
	for name, command := range map[string]string{
		"C++":                    "g++ testdata/throw.cc",
		"absolute pointers":      "g++ testdata/throw.cc -fno-pie -no-pie -mcmodel=large -fno-dwarf2-cfi-asm",
		"lld":                    "gcc testdata/walk.c -fuse-ld=lld",
		"no search table":        "gcc testdata/walk.c -static -Wl,--no-eh-frame-hdr",
		"debug_frame":            "gcc testdata/walk.c -g -fno-asynchronous-unwind-tables",
		"compressed debug_frame": "gcc testdata/walk.c -g -gz -fno-asynchronous-unwind-tables",
		"64-bit debug_frame":     "gcc testdata/walk.c -g -gdwarf64 -fno-asynchronous-unwind-tables -fno-dwarf2-cfi-asm",
		"version 4":              "gcc testdata/walk.c -g -fno-asynchronous-unwind-tables -Wa,--gdwarf-cie-version=4",
		"rare instructions":      "gcc testdata/rare.s -nostdlib",
	} {
		t.Run(name, func(t *testing.T) {
			words := strings.Fields(command)
			path := compile(t, words[0], words[1:]...)
			table, _ := mustLoad(t, readFile(t, path))
			checkRows(t, table, readelfRows(t, path))
		})
	}
}

func TestOtherWaysToTheSameRows(t *testing.T) {
	path := compile(t, "gcc", "testdata/walk.c")
	rows := readelfRows(t, path)
	_, f := mustLoad(t, readFile(t, path))

	t.Run("no section headers", func(t *testing.T) {
		image := readFile(t, path)
		clear(image[0x28:0x30]) // e_shoff
		clear(image[0x3c:0x40]) // e_shnum and e_shstrndx
		table, _ := mustLoad(t, image)
		checkRows(t, table, rows)
	})
	t.Run("corrupt search table", func(t *testing.T) {
		image := readFile(t, path)
		copy(image[f.Section(".eh_frame_hdr").Offset+8:], "\xff\xff\xff\xff") // its count
		table, _ := mustLoad(t, image)
		checkRows(t, table, rows)
	})
	t.Run("bare, as in a jitdump", func(t *testing.T) {
		frames, _ := f.Section(".eh_frame").Data()
		hdr, _ := f.Section(".eh_frame_hdr").Data()
		data := slices.Concat(frames, hdr)
		table, err := Parse(amd64, data, f.Section(".eh_frame").Addr)
		if err != nil {
			t.Fatal(err)
		}
		clear(data)
		checkRows(t, table, rows)
	})
}
