package report

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/fs/internal/text"
)

func TestRankingAgreesWithAPlainSort(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		numeric, stem := seed%4 == 0, strings.Repeat("stem", random.IntN(4))
		name := func() string {
			if numeric {
				return text.Int(random.IntN(120))
			}
			name := stem[:len(stem)*min(random.IntN(100), 1)]
			for range random.IntN(5) {
				name += []string{"a", "b", "\x00", "\xff", "1234567"}[random.IntN(5)]
			}
			return name
		}
		keys := make([]sortKey, random.IntN(600))
		for i := range keys {
			keys[i] = sortKey{random.Uint64N(1+seed%7) << (9 * random.IntN(8)), random.Uint64N(1 + seed%3), name(), random.Uint64N(12)}
		}
		path := func(i int) string { return text.Int(i) }
		rows := rowList{len(keys), func(i int) sortKey { return keys[i] }, func(i int, buffer []string) row {
			return row{cells: append(buffer, text.Int(keys[i].number), keys[i].name)}
		}, path}
		keep := func(i int) bool { return i%10 != 3 }
		var want []int32
		for i := range keys {
			if keep(i) {
				want = append(want, int32(i))
			}
		}
		slices.SortFunc(want, func(i, j int32) int {
			a, b := keys[i], keys[j]
			return cmp.Or(cmp.Compare(b.first, a.first), cmp.Compare(b.second, a.second), byCell(numeric, a.name, b.name),
				cmp.Compare(a.number, b.number), cmp.Compare(path(int(i)), path(int(j))))
		})
		if got := rows.ranked([]text.Column{number("id"), {Name: "name", Numeric: numeric}}, keep).all(); !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

// A running sum lists rows in another order than a scan does.
func TestRowsThatDifferOnlyInJSONHaveOneOrder(t *testing.T) {
	for _, signatures := range [][]string{{"(int)", "(long)"}, {"(long)", "(int)"}} {
		rows := rowList{len(signatures), func(int) sortKey { return sortKey{first: 1, name: "f"} }, func(i int, buffer []string) row {
			return row{cells: append(buffer, "f", signatures[i])}
		}, func(int) string { return "" }}
		if first := signatures[rows.ranked([]text.Column{text.Name("method")}, nil).at(0)]; first != "(int)" {
			t.Errorf("of %v, %s comes first", signatures, first)
		}
	}
}
