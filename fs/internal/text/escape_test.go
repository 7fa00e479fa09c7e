package text

import "testing"

func TestOnlyPHPNamesKeepTheirBackslashes(t *testing.T) {
	for name, want := range map[string]string{
		`Shop\split`:        `Shop\split`,
		`shop\Cart::total`:  `shop\Cart::total`,
		`Café\Caisse::paye`: `Café\Caisse::paye`,
		`दुकान\टोकरी::कुल`: `दुकान\टोकरी::कुल`,
		`商店\合计`:         `商店\合计`,
		`back\slash`:    `back\134slash`,
		`Shop\012`:      `Shop\134012`,
		`Shop\`:         `Shop\134`,
		`Shop\a;b`:      `Shop\134a\073b`,
		"Shop\\split\n": `Shop\134split\012`,
	} {
		if got := Frame(name); got != want {
			t.Errorf("%q is written as %s, want %s", name, got, want)
		}
	}
}

func TestEveryByteThatIsNotPlainIsFoundAnywhere(t *testing.T) {
	for length := 1; length < 20; length++ {
		for at := range length {
			for b := range 256 {
				s := []byte("~!~]~[~!~!~!~!~!~!~!"[:length])
				s[at] = byte(b)
				for _, least := range []uint64{' ', '!'} {
					if want := uint64(b) >= least && b <= '~' && b != '\\'; isPlain(string(s), least) != want {
						t.Fatalf("isPlain(%q, %q) is not %v", s, rune(least), want)
					}
				}
			}
		}
	}
}
