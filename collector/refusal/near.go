package refusal

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxSuggestions = 3
	maxWordBytes   = 256 // edit distance is quadratic, and nobody mistypes a longer word
	minPartBytes   = 3   // shorter words are part of too many others
)

// Near returns the choices that word most likely meant, best first: misspellings, then names that contain it.
func Near(word string, choices []string) []string {
	if len(word) > maxWordBytes {
		return nil
	}
	type candidate struct {
		name     string
		distance int
	}
	word = strings.ToLower(word)
	tolerance := min(1+len(word)/4, 3)
	var found []candidate
	for _, name := range choices {
		lower := strings.ToLower(name)
		if distance, ok := typoDistance(word, lower, tolerance); ok {
			found = append(found, candidate{name, distance})
		} else if len(word) >= minPartBytes && strings.Contains(lower, word) {
			found = append(found, candidate{name, tolerance + len(lower)})
		}
	}
	slices.SortFunc(found, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.name, b.name))
	})
	found = slices.Compact(found)
	var names []string
	for _, c := range found[:min(len(found), maxSuggestions)] {
		if c.distance <= tolerance || found[0].distance > tolerance {
			names = append(names, c.name)
		}
	}
	return names
}

func typoDistance(word, name string, tolerance int) (int, bool) {
	if len(name) > len(word)+tolerance || len(word) > len(name)+tolerance {
		return 0, false
	}
	if swapsNeighbours(word, name) {
		return 1, true
	}
	distance := levenshtein.ComputeDistance(word, name)
	return distance, distance <= tolerance
}

// swapsNeighbours finds the commonest typo, a transposition, which edit distance counts as two.
func swapsNeighbours(a, b string) bool {
	for i := 0; len(a) == len(b) && i+1 < len(a); i++ {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}

// DidYouMean returns "; did you mean a or b?" for the end of a message, or "" if no choice is near.
func DidYouMean(word string, choices []string) string {
	names := Near(word, choices)
	if len(names) == 0 {
		return ""
	}
	return "; did you mean " + strings.Join(names, " or ") + "?"
}
