package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/fs/internal/text"
)

// An address is a string in JSON, whose readers round integers past 2^53.
func address(a uint64) string { return fmt.Sprintf("%#x", a) }

// JITCode is the table jit/PID/code, by address.
func JITCode(process collector.JIT) text.Table {
	table := text.Table{Columns: []text.Column{text.Name("address"), number("size"), number("samples"), text.Name("tier"), text.Name("method")}}
	for _, c := range slices.SortedFunc(slices.Values(process.Code), func(a, b collector.JITCode) int { return cmp.Compare(a.Address, b.Address) }) {
		table.Rows.Add(text.Row{Cells: []string{address(c.Address), text.Int(c.Size), text.Int(c.Samples), c.Tier.String(), c.Method}})
	}
	return explainEmpty(table, "no code is known in this process")
}

// JITLoads is the table jit/PID/loads, oldest first.
func JITLoads(process collector.JIT) text.Table {
	table := text.Table{Columns: []text.Column{number("unix_time"), text.Name("action"), text.Name("address"), number("size"), text.Name("tier"), text.Name("method")}}
	for _, l := range slices.SortedStableFunc(slices.Values(process.Loads), func(a, b collector.JITLoad) int { return a.Time.Compare(b.Time) }) {
		when := fmt.Sprintf("%d.%06d", l.Time.Unix(), l.Time.Nanosecond()/1000)
		table.Rows.Add(text.Row{Cells: []string{when, string(l.Action), address(l.Address), text.Int(l.Size), l.Tier.String(), l.Method}})
	}
	return explainEmpty(table, "no change of code has been seen in this process")
}

func explainEmpty(table text.Table, note string) text.Table {
	if table.Rows.Len == 0 {
		table.Notes = []string{note + "; the file status beside this one says where its names come from"}
	}
	return table
}
