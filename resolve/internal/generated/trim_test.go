package generated

import (
	"testing"

	"github.com/proffs/proffs/jit"
)

func TestATrimKeepsTheLatestSitesHoweverManyTheyAre(t *testing.T) {
	for count, want := range map[int]int{2: 5, 5: 5, 7: 5, 8: 8, 20: 10} {
		c := new(Code)
		for address, usedAt := range []jit.Time{1, 2, 3, 3, 3, 4, 4, 4, 4, 4} {
			c.final.Add(siteKey{address: uint64(1 + address)}, finalSite{usedAt: usedAt})
		}
		if c.trimFinal(count); c.final.Len() != want {
			t.Errorf("a trim to %d sites left %d, want %d", count, c.final.Len(), want)
		}
	}
}
