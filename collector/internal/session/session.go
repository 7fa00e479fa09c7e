// Package session saves counters to files and reads them back.
//
// A session is one self-contained file in a [Dir]. Its format is promised for good, and is described in
// docs/session-format.md; format.go is that page as code. A file may come from anywhere, so the reader checks every
// length and index, and what it returns is safe to query.
package session

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/proffs/proffs/collector/internal/store"
)

// Field is one line of a status file.
type Field struct{ Key, Value string }

// Counter is one counter as it was when it was saved.
type Counter struct {
	Name, Event, Unit string
	Status            []Field
	Count             uint64
	Notes             []string
	Samples           *store.Snapshot // nil is saved as no samples
}

// Session is all counters at one moment. One that Open returns is shared, and must not be changed.
type Session struct {
	Status   []Field
	Counters []Counter
}

func (s *Session) bytes() (total int) {
	for _, counter := range s.Counters {
		total += counter.Samples.Bytes()
	}
	return total
}

// nameProblem says why name cannot be an entry of a directory that people list, or returns "".
func nameProblem(name string) string {
	switch {
	case name == "":
		return "it is empty"
	case len(name) > maxNameBytes:
		return "it is longer than 248 bytes"
	case strings.HasPrefix(name, "."):
		return "it starts with a dot"
	case strings.Contains(name, "/"):
		return "it has a slash"
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return "it has a character that cannot be printed"
	}
	return ""
}
