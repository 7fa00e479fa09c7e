package read

import (
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/internal/past/file"
)

// steadyDisk lists a directory until it gets the same names twice. One listing could miss both a file that the writer is
// removing, and the one that has just taken its place.
type steadyDisk struct{ file.Disk }

func (d steadyDisk) List(dir string, sizes bool) (entries []file.Entry, err error) {
	const attempts = 10
	for attempt := range attempts {
		before := entries
		if entries, err = d.Disk.List(dir, sizes && attempt > 0); err != nil {
			return nil, err
		}
		slices.SortFunc(entries, func(a, b file.Entry) int { return strings.Compare(a.Name, b.Name) })
		if attempt > 0 && slices.EqualFunc(before, entries, func(a, b file.Entry) bool { return a.Name == b.Name }) {
			break
		}
	}
	return entries, nil
}
