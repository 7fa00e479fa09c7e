package pathname

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestEncode(t *testing.T) {
	for name, want := range map[string]string{
		"std::map<int, T>::at": "std::map<int, T>::at", "/usr/lib/a.so": "%2Fusr%2Flib%2Fa.so", "..": "%2E.", "operator%": "operator%25",
		"é\n\xff": "é%0A%FF", "": "%00", strings.Repeat("x", 255): strings.Repeat("x", 255),
	} {
		if got := Encode(name); got != want {
			t.Errorf("Encode(%q) = %q, want %q", name, got, want)
		}
	}
}

func FuzzRoundTrip(f *testing.F) {
	for _, seed := range []string{"", "\x00", ".a+b", strings.Repeat("x", 256), strings.Repeat("/é", 99), "a~0123456789abcdef"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		for _, element := range []string{Encode(name), EncodeEscaped(name)} {
			if element == "" || len(element) > maxBytes || element[0] == '.' || strings.ContainsAny(element, "/\x00\n") || !utf8.ValidString(element) {
				t.Fatalf("%q is no path element", element)
			}
			pattern, err := Decode(element)
			if err != nil || !pattern.Match(name) || pattern.Match(name+"x") {
				t.Fatalf("%q as %q reads as %q, %v", name, element, pattern, err)
			}
		}
	})
}
