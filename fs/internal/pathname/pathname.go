// Package pathname writes any name as one path element, and reads it back.
//
// Any byte may be written %XX. %00 also stands for the empty name. A name too long for an element is cut and ends in ~ and a
// hash, so reading gives a pattern to match names against, not always a name.
package pathname

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/fs/internal/text"
)

const (
	maxBytes    = 255 // NAME_MAX
	hashBytes   = 8
	suffixBytes = len("~") + 2*hashBytes
	emptyName   = "%00"
	hexDigits   = "0123456789ABCDEF"
)

// Encode returns the path element for a name.
func Encode(name string) string { return encode(name, strings.HasPrefix(name, ".")) }

// EncodeEscaped is Encode with the first character written as %XX, for a name that would be taken for an id.
func EncodeEscaped(name string) string { return encode(name, true) }

func encode(name string, escapeFirst bool) string {
	if name == "" {
		return emptyName
	}
	element := make([]byte, 0, 2*maxBytes) // stays on the stack
	cut := 0                               // the last boundary between characters that leaves room for the hash
	for i := 0; i < len(name); {
		r, size := utf8.DecodeRuneInString(name[i:])
		if r == '/' || r == '%' || text.Unprintable(r, size) || i == 0 && escapeFirst {
			for _, b := range []byte(name[i : i+size]) {
				element = append(element, '%', hexDigits[b>>4], hexDigits[b&15])
			}
		} else {
			element = append(element, name[i:i+size]...)
		}
		i += size
		switch {
		case len(element) > maxBytes:
			return string(element[:cut]) + suffix(name)
		case len(element) <= maxBytes-suffixBytes:
			cut = len(element)
		}
	}
	return string(element)
}

func suffix(name string) string {
	sum := sha256.Sum256([]byte(name))
	return "~" + hex.EncodeToString(sum[:hashBytes])
}

// Pattern is a decoded path element.
type Pattern string

// Decode reads a path element.
func Decode(element string) (Pattern, error) {
	// Shells and editors look for .git and the like wherever they are, and must not find it.
	if strings.HasPrefix(element, ".") {
		return "", refusal.New(refusal.NotFound, "no %q here; write a name's leading . as %%2E", element)
	}
	name, err := url.PathUnescape(element)
	if err != nil {
		return "", refusal.New(refusal.Invalid, "%q has a %% without two hex digits; write %% itself as %%25", element)
	}
	return Pattern(name), nil
}

// Match reports whether the element stands for name, whole or cut.
func (p Pattern) Match(name string) bool {
	if name == string(p) || name == "" && p == "\x00" {
		return true
	}
	cut := len(p) - suffixBytes
	return p.MayBeCut() && strings.HasPrefix(name, string(p[:cut])) && suffix(name) == string(p[cut:])
}

// MayBeCut reports whether the element ends as that of a long name does.
func (p Pattern) MayBeCut() bool { return len(p) > suffixBytes && p[len(p)-suffixBytes] == '~' }
