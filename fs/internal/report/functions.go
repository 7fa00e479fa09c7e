package report

import (
	"fmt"
	"math/bits"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/pathname"
	"github.com/proffs/proffs/fs/internal/text"
)

const noOffset = "-"

// formatOffset is in every row of functions, where strconv would take twice as long.
func formatOffset(offset uint64) string {
	b := [18]byte{'0', 'x'}
	length := 2 + (bits.Len64(offset|1)+3)/4
	for i := length - 1; i >= 2; i, offset = i-1, offset>>4 {
		b[i] = "0123456789abcdef"[offset&15]
	}
	return string(b[:length])
}

// parseOffset also reads an address as nm and objdump print it, with no 0x. A word such as "add" is not taken for one.
func parseOffset(s string) (uint64, bool) {
	offset, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(s), "0x"), 16, 64)
	return offset, err == nil && strings.ContainsAny(s, "0123456789")
}

func offsetCell(offset uint64) string {
	if offset == 0 {
		return noOffset
	}
	return formatOffset(offset)
}

func functionPath(f *view.FunctionRow) string {
	switch {
	case f.NoView:
		return ""
	case f.Offset == 0:
		return methodPath(f.Image, f.Method)
	}
	return "image/" + pathname.Encode(f.Image) + "/function/" + formatOffset(f.Offset)
}

func functionRows(v view.View) []row {
	return rowsOf(v.Functions(), func(f view.FunctionRow) row {
		r := row{Weight: f.Weight, cells: []string{path.Base(f.Image), offsetCell(f.Offset), f.Method}}
		if !f.NoView {
			r.path = func() string { return functionPath(&f) }
		}
		return r
	})
}

func functions(q *query) (text.Table, error) {
	rows, function := q.view.FunctionIndex()
	var unplaced uint64
	for i := range rows {
		if f, w := function(i); f.Offset == 0 && (strings.HasPrefix(f.Image, "/") || f.Image == "[vdso]") {
			unplaced += w.Samples
		}
	}
	table := q.rank(rowList{
		rows,
		func(i int) sortKey {
			f, w := function(i)
			return sortKey{first: w.Value, name: f.Method}
		},
		func(i int, buffer []string) row {
			f, w := function(i)
			return row{Weight: w, cells: append(buffer, path.Base(f.Image), offsetCell(f.Offset), f.Method, f.Signature)}
		},
		func(i int) string {
			f, _ := function(i)
			return functionPath(f)
		},
	}, text.Name("image"), text.Name("offset"), text.Name("method"))
	table.JSONColumns = []text.Column{text.Name("signature")}
	if q.summary.NoOffsets {
		table.Notes = appendNew(table.Notes, noOffsetsNote(q)...)
	} else if unplaced > 0 {
		table.Notes = append(table.Notes, fmt.Sprintf("no offset is known for %s in native code: no symbol or unwind table covers it, "+
			"its file could not be read, or folding dropped the offset", count(unplaced)))
	}
	return table, nil
}

func noOffsetsNote(q *query) []string {
	if !q.summary.NoOffsets {
		return nil
	}
	return []string{"this session was saved by a release that kept no offsets or signatures, " +
		"so functions that have one name, or none, cannot be told apart; record it again"}
}

func byFunction(element string, name pathname.Pattern) (step, error) {
	offset, ok := parseOffset(string(name))
	if !ok {
		return step{}, malformed(element, "an offset from the file functions, as in function/0x4f2a10; for a name, use method/NAME")
	}
	return step{
		filter: func(v view.View) view.View { return v.Function(offset) },
		code:   &code{offset: offset},
		notes:  func(q *query) []string { return append(noOffsetsNote(q), q.sharedOffsetNote(offset)...) },
	}, nil
}

// sharedOffsetNote says so if the view has several functions that start at an offset.
func (q *query) sharedOffsetNote(offset uint64) []string {
	const most = 3
	var names []string
	for _, f := range q.view.Functions() {
		if f.Offset == offset {
			names = append(names, f.Method+" in "+f.Image)
		}
	}
	if len(names) < 2 {
		return nil
	}
	slices.Sort(names)
	list := strings.Join(names[:min(len(names), most)], ", ")
	if len(names) > most {
		list += ", ..."
	}
	return []string{fmt.Sprintf("%d functions start at %s: %s; choose one with image/NAME or process/PID", len(names), formatOffset(offset), list)}
}

// offsetAdvice is for an offset that selects nothing from the whole counter.
func (q *query) offsetAdvice(offset uint64) string {
	if q.Profile.View.UnderFunction(offset).Summary().Samples > 0 {
		return "; it is only seen calling other functions: try under/" + formatOffset(offset)
	}
	return "; an offset is where a function starts, and the file functions lists those that have samples"
}
