package mutf8

import "testing"

func TestDecode(t *testing.T) {
	for raw, want := range map[string]string{
		"größe": "größe", "a\xc0\x80b": "a\x00b", "é\xed\xa0\xb5\xed\xbb\x91": "é𝛑", "\xed\xa0\xb5x\xff": "\xed\xa0\xb5x\xff",
	} {
		if got := Decode([]byte(raw)); got != want {
			t.Errorf("%q: got %q, want %q", raw, got, want)
		}
	}
}
