package tree

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/fs/internal/text"
	"github.com/proffs/proffs/fs/testdata/fake"
)

// The names start with each other, and go on with bytes either side of the semicolon. Two are escaped alike.
func TestStacksAreInOrderOfSamplesAndThenBytes(t *testing.T) {
	names := []string{"f", "f2", "f:", "f<", "fg", "f g", "f;", "", "\x00"}
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var samples []fakeview.Sample
		counts := map[string]uint64{}
		for range 300 {
			sample := fakeview.Sample{Process: fakeview.Process{PID: 1}, Count: 1 + random.Uint64N(2)*9, Truncated: random.IntN(8) == 0}
			var words []string
			if sample.Truncated {
				words = append(words, "[truncated]")
			}
			for range 1 + random.IntN(4) {
				name := names[random.IntN(len(names))]
				sample.Stack = append(sample.Stack, fakeview.Frame{Image: fmt.Sprint("/lib", random.IntN(2)), Method: name})
				words = append(words, text.Frame(name))
			}
			samples = append(samples, sample)
			counts[strings.Join(words, ";")] += sample.Count
		}
		var want []byte
		for _, line := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
			return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
		}) {
			want = fmt.Appendf(want, "%s %d\n", line, counts[line])
		}
		files := over(fake.With(fakeview.New(samples, 0, time.Second)))
		if got, err := files.ReadFile("stacks"); string(got) != string(want) {
			t.Fatalf("seed %d: %v; got\n%s\nwant\n%s", seed, err, got, want)
		}
		opened, err := open(files, root, "stacks")
		if err != nil {
			t.Fatal(err)
		}
		for range 200 {
			offset, length := random.IntN(len(want)+20), random.IntN(1<<random.IntN(9))
			part := want[min(offset, len(want)):min(offset+length, len(want))]
			if got := opened.Content.Slice(make([]byte, length), offset); string(got) != string(part) {
				t.Fatalf("seed %d: %d bytes at %d are %q, not %q", seed, length, offset, got, part)
			}
		}
	}
}
