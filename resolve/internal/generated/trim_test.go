package generated

import (
	"testing"

	"github.com/proffs/proffs/jit"
)

func TestATrimKeepsTheLatestSitesHoweverManyTheyAre(t *testing.T) {
	for count, want := range map[int]int{2: 5, 5: 5, 7: 5, 8: 8, 20: 10} {
		c := &Code{final: map[siteKey]finalSite{}}
		for address, usedAt := range []jit.Time{1, 2, 3, 3, 3, 4, 4, 4, 4, 4} {
			c.final[siteKey{address: uint64(address)}] = finalSite{usedAt: usedAt}
		}
		if c.trimFinal(count); len(c.final) != want {
			t.Errorf("a trim to %d sites left %d, want %d", count, len(c.final), want)
		}
	}
}
