package flame

import (
	"slices"
	"testing"

	"github.com/proffs/proffs/collector/view"
)

// Each case is a name, and then its shorter forms up to the first that is cut.
func TestNamesAreShortenedByTheirLanguagesRules(t *testing.T) {
	for _, want := range [][]string{
		{"ExecInterpExpr", "ExecInterpEx…"},
		{"tcp_ack.constprop.0", "tcp_ack.constprop…"},
		{"memcpy@plt", "memcpy@p…"},
		{"a::read|b::write", "a::read|b::wri…"},
		{"shop::Index<int, std::less<int> >::find<Key>", "shop::Index::find", "Index::find", "find", "fi…"},
		{"std::basic_ostream<char>::operator<<", "std::basic_ostream::operator<<", "basic_ostream::operator<<", "operator<<", "operator…"},
		{"shop::Cart::operator std::string", "Cart::operator std::string", "operator std::string", "operator std::stri…"},
		{"(anonymous namespace)::Lexer::~Lexer", "Lexer::~Lexer", "~Lexer", "~Lex…"},
		{"shop::Cart::sort::{lambda#1}::operator()", "Cart::sort::{lambda#1}::operator()", "sort::{lambda#1}::operator()", "sort::{lambda#1}::operator…"},
		{"<shop::Cart<fn() -> u8> as core::fmt::Debug>::fmt", "shop::Cart::fmt", "Cart::fmt", "fmt"},
		{"shop::cart::total::<u8>::{{closure}}", "shop::cart::total::{{closure}}", "cart::total::{{closure}}", "total::{{closure}}", "total::{{closure…"},
		{"example.com/shop/cart.(*Cart[...]).Total.func1", "example.com/shop/cart.(*Cart).Total.func1", "(*Cart).Total.func1", "Total.func1", "Total.fun…"},
		{"net/http.serve", "http.serve", "serve", "ser…"},
		{"com.shop.Cart$Item.total", "Cart$Item.total", "total", "tot…"},
		{"com.shop.Cart.<init>", "shop.Cart.<init>", "Cart.<init>", "Cart.<ini…"},
		{"com.shop.Cart$$Lambda$7/0x0000000800c01000.run", "Cart$$Lambda$7/0x0000000800c01000.run", "run"},
		{"Java_java_util_zip_Inflater_inflate", "Inflater_inflate", "inflate", "infla…"},
		{"[new java.lang.String[]]", "[new String[]]", "[new String[…"},
		{"Shop.Cart..ctor", "Cart..ctor", "Cart..ct…"},
		{"Cart.total.<locals>.tax", "total.<locals>.tax", "tax"},
		{"<module>@app.py", "app.py", "app.…"},
		{"(anonymous)@shop.js:12", "shop.js:12", "shop.js:…"},
		{"block in Shop::Cart#total", "Cart#total", "total", "tot…"},
		{`Shop\Cart::total`, "Cart::total", "total", "tot…"},
		{"lists:map/2", "map/2", "map…"},
		{"店.購入カート", "購入カート", "購入カー…"},
	} {
		n := newName(view.Frame{Method: want[0]})
		var got []string
		for chars := 100; chars >= 3 && len(got) < len(want); chars-- {
			got = slices.Compact(append(got, n.fit(chars)))
		}
		if !slices.Equal(got, want) {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}
