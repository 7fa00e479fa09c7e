package listing

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/internal/excerpt"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/resolve"
)

// maxListedFiles is how many source files of one method in one image are opened.
const maxListedFiles = 32

// Source returns a section for each file in which the method has samples. Every sample is in one row, with or
// without its text.
func (l *Lister) Source(request Request) []Section {
	var method string
	builds := sampledBuilds(request, func(f view.TraceFrame) position {
		method = f.Method
		return position{file: f.File, line: f.Line}
	})
	return l.list(request, builds, func(ctx context.Context, b *sampledBuild, files *resolve.Listing) []Section {
		var sections []Section
		for i, file := range b.files() {
			section := Section{Title: cmp.Or(file.name, view.UnknownName) + " in " + b.image, Rows: file.rows}
			switch {
			case file.name == "":
				section.Notes = []string{whyNoLines(b.image)}
			case i == maxListedFiles:
				section.Notes = []string{fmt.Sprintf("only the %d files with most samples in %s are opened", maxListedFiles, b.image)}
			case files != nil && i < maxListedFiles:
				if source, err := files.Source(ctx, file.name, file.addresses); err != nil {
					section.Notes = []string{err.Error()}
				} else {
					section.Rows, section.Notes = file.withText(source, method)
				}
			}
			sections = append(sections, section)
		}
		return sections
	})
}

func whyNoLines(image string) string {
	switch {
	case image == view.KernelName:
		return "proffs knows no source lines in the kernel"
	case strings.HasPrefix(image, "["):
		return "no source lines are known for this code in " + image
	}
	return "no source lines are known for this code in " + image + "; build it with -g, or install its debug package"
}

// sampledFile is the sampled lines of one source file.
type sampledFile struct {
	name      string
	total     uint64
	rows      []Row // by line
	addresses []uint64
}

// files returns the one with most samples first.
func (b *sampledBuild) files() []*sampledFile {
	byName := map[string]*sampledFile{}
	for at, t := range b.positions {
		f := byName[at.file]
		if f == nil {
			f = &sampledFile{name: at.file}
			byName[at.file] = f
		}
		f.total += t.total
		f.rows, f.addresses = append(f.rows, t.row(at)), slices.AppendSeq(f.addresses, maps.Keys(t.addresses))
	}
	for _, f := range byName {
		slices.SortFunc(f.rows, func(a, b Row) int { return cmp.Compare(a.Line, b.Line) })
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *sampledFile) int {
		return cmp.Or(cmp.Compare(b.total, a.total), cmp.Compare(a.name, b.name))
	})
}

// withText returns the sampled lines with their text, and the lines around them.
func (f *sampledFile) withText(source resolve.Source, method string) (rows []Row, notes []string) {
	if source.Doubt != "" {
		notes = append(notes, source.Doubt)
	}
	text := excerpt.New(source.Text)
	byLine := map[int32]Row{}
	for _, row := range f.rows {
		byLine[row.Line] = row
	}
	wanted := slices.Collect(maps.Keys(byLine))
	if len(f.rows) == 1 && f.rows[0].Line == 0 {
		wanted = append(wanted, text.Definitions(method)...)
		notes = append(notes, "the file of "+method+" is known but not its lines, so its samples are all in the row for line 0")
	}
	if last := f.rows[len(f.rows)-1].Line; int(last) > text.Len() && source.Doubt == "" {
		notes = append(notes, fmt.Sprintf("%s has changed since the build: it ends before line %d", f.name, last))
	}
	for _, line := range text.Around(wanted) {
		row := byLine[line.Number]
		row.File, row.Line, row.Text, row.AfterGap = f.name, line.Number, line.Text, line.AfterGap
		rows = append(rows, row)
	}
	return rows, notes
}
