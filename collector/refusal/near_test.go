package refusal

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestNear(t *testing.T) {
	choices := []string{"start", "stop", "reset", "hz", "page-faults", "major-faults", "com.shop.Cart.total"}
	for word, want := range map[string][]string{
		"sttart":                 {"start"},
		"SOTP":                   {"stop"},
		"zh":                     {"hz"},
		"pagefaults":             {"page-faults"},
		"faults":                 {"page-faults", "major-faults"},
		"cart.total":             {"com.shop.Cart.total"},
		"elephant":               nil,
		strings.Repeat("s", 999): nil,
	} {
		if got := Near(word, choices); !slices.Equal(got, want) {
			t.Errorf("Near(%q) = %q, want %q", word, got, want)
		}
	}
}

func TestCauseSurvivesWrapping(t *testing.T) {
	err := fmt.Errorf("line 3: %w", New(Denied, "no %s", "way"))
	if CauseOf(err) != Denied || err.Error() != "line 3: no way" {
		t.Errorf("got cause %d, text %q", CauseOf(err), err)
	}
}
