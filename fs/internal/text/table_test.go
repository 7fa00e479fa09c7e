package text

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/proffs/proffs/fs/internal/content"
)

func TestRowsAreAlignedWhereverTheWidestIs(t *testing.T) {
	const rows = 30_000 // enough to be compressed
	for _, widest := range []int{0, 1, rows / 2, rows - 1} {
		count := func(i int) uint64 { return map[bool]uint64{false: uint64(i), true: math.MaxUint64}[i == widest] }
		image := func(i int) string { return map[bool]string{false: "é", true: "a longer image"}[i == widest] }
		table := Table{Notes: []string{"note"}, Columns: []Column{Number("n", 3), Number("x", 6), Name("image"), Name("method")}}
		table.Rows = Rows{Len: rows, Fill: func(i int, row *Row) {
			row.AddInt(count(i))
			row.AddFixed(-float64(1+i%7)/4, 2)
			row.Cells = append(row.Cells, image(i), "a b")
		}}
		var want strings.Builder
		fmt.Fprintf(&want, "# note\n#%19s %6s %-20s method\n", "n", "x", "image")
		for i := range rows {
			fmt.Fprintf(&want, "%20d %6.2f %-20s a b\n", count(i), -float64(1+i%7)/4, strings.ReplaceAll(image(i), " ", `\040`))
		}
		text, random := table.Text(), rand.New(rand.NewPCG(1, 1))
		var got []byte
		for len(got) < text.Size() {
			got = append(got, text.Slice(make([]byte, 1+random.IntN(9000)), len(got))...)
		}
		if whole, _ := content.All(text, nil); string(got) != want.String() || string(whole) != want.String() {
			t.Errorf("with the widest at %d, the text starts\n%.300s\nwant\n%.300s", widest, got, want.String())
		}
	}
}
