package pprof

import (
	"fmt"
	"testing"
)

// Some of so many keys have the same hash.
func TestKeysKeepTheirNumbers(t *testing.T) {
	n := newNumbering()
	for round := range 2 {
		for i := range uint64(200_000) {
			if number, isNew := n.of(fmt.Append(nil, i)); number != i+1 || isNew != (round == 0) {
				t.Fatalf("round %d: key %d has the number %d, and is new: %v", round, i, number, isNew)
			}
		}
	}
}

func TestLongKeysAreToldApartButNotKept(t *testing.T) {
	n := newNumbering()
	for i := range uint64(2 * pageKeys) {
		if number, _ := n.of(fmt.Appendf(nil, "%5000d", i%pageKeys)); number != i%pageKeys+1 {
			t.Fatalf("key %d has the number %d", i, number)
		}
	}
	if held := cap(n.pages[0].keys); held > pageKeys*longKey {
		t.Errorf("%d keys take %d bytes", pageKeys, held)
	}
}
