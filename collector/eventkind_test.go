package collector

import "testing"

func TestSamplesEveryOccurrence(t *testing.T) {
	for name, want := range map[string]bool{
		" WAIT ": true, "uprobe:/bin/true:main": true, "cpu-clock": false, "page-faults": false, "cycles:u": false, "": false,
	} {
		if got := SamplesEveryOccurrence(name); got != want {
			t.Errorf("%q: got %t", name, got)
		}
	}
}
