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
