package listing

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/resolve"
)

// Asm returns a section for each function that is the method, or has it inlined. Every sample is in one row, with or
// without its instruction.
func (l *Lister) Asm(request Request) []Section {
	builds := sampledBuilds(request, func(f view.TraceFrame) position { return position{f.Address, f.File, f.Line} })
	return l.list(request, builds, func(ctx context.Context, b *sampledBuild, files *resolve.Listing) []Section {
		sampled := b.addresses()
		if files == nil {
			return []Section{{Title: b.image, Rows: sampled}}
		}
		var exact, calls []uint64
		for _, row := range sampled {
			switch {
			case row.Address == 0:
			case row.Samples > 0 && !b.cut:
				exact = append(exact, row.Address)
			default:
				calls = append(calls, row.Address)
			}
		}
		code, err := files.Disassemble(ctx, exact, calls)
		if err != nil {
			return []Section{{Title: b.image, Notes: []string{"no instructions: " + err.Error()}, Rows: sampled}}
		}
		sections := withInstructions(b.image, code.Functions, sampled)
		if code.NoLines != nil {
			return withNote(sections, fmt.Sprintf("only sampled instructions of %s have lines: %v", b.image, code.NoLines))
		}
		return sections
	})
}

// addresses returns a row for each sampled address, in order.
func (b *sampledBuild) addresses() []Row {
	var rows []Row
	for at, t := range b.positions {
		rows = append(rows, t.row(at))
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return rows
}

// withInstructions moves each sampled row to the instruction that holds its address. Both lists are in order of address.
func withInstructions(image string, functions []resolve.Function, sampled []Row) []Section {
	var sections []Section
	var unmatched []Row
	for _, f := range functions {
		section := Section{Title: f.Name + " in " + image}
		if f.Partial {
			section.Notes = []string{section.Title + " has no known bounds or is too long to list, so only its sampled instructions are shown"}
		}
		var end uint64
		for _, i := range f.Instructions {
			row := Row{Address: i.Address, File: i.File, Line: i.Line, Text: i.Text, AfterGap: end != 0 && end != i.Address}
			for end = i.Address + uint64(i.Size); len(sampled) > 0 && sampled[0].Address < end; sampled = sampled[1:] {
				if s := sampled[0]; s.Address < i.Address {
					unmatched = append(unmatched, s)
				} else {
					row.add(s)
				}
			}
			section.Rows = append(section.Rows, row)
		}
		sections = append(sections, section)
	}
	slices.SortStableFunc(sections, func(a, b Section) int {
		x, y := a.sum(), b.sum()
		return cmp.Or(cmp.Compare(y.Total, x.Total), cmp.Compare(y.Samples, x.Samples))
	})
	if unmatched = append(unmatched, sampled...); len(unmatched) > 0 {
		sections = append(sections, Section{
			Title: "elsewhere in " + image, Rows: unmatched,
			Notes: []string{"some samples in " + image + " have no instruction: their address was folded away, or is a call in a function that is not listed whole"},
		})
	}
	return sections
}

func (r *Row) add(sampled Row) {
	r.Samples, r.Value, r.Total = r.Samples+sampled.Samples, r.Value+sampled.Value, r.Total+sampled.Total
	if r.File == "" {
		r.File, r.Line = sampled.File, sampled.Line
	}
}

func (s Section) sum() (sum Row) {
	for _, row := range s.Rows {
		sum.add(row)
	}
	return sum
}
