package symtab

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/ianlancetaylor/demangle"
)

// A v0Printer demangles Rust's v0 scheme, by the grammar in the rustc book's "v0
// Symbol Format", to the text of rustc-demangle's short form. The library that
// demangles C++ reads "00" as one number, and so misnames every nested closure.
type v0Printer struct {
	symbol       string // after "_R", which is where back-references count from
	at           int
	out          []byte
	omitGenerics bool
	muted        bool // in a part that is parsed but not shown
	lifetimes    uint64
	depth, steps int
}

// v0Stop is the panic that ends parsing.
type v0Stop uint8

const (
	v0Malformed v0Stop = iota + 1
	v0TooLong
)

func demangleV0(mangled string) (string, bool) {
	p := v0Printer{symbol: mangled[len("_R"):]}
	stop := p.run()
	if stop == v0TooLong {
		p = v0Printer{symbol: p.symbol, omitGenerics: true}
		stop = p.run()
	}
	return string(p.out), stop != v0Malformed && len(p.out) > 0
}

func (p *v0Printer) run() (stop v0Stop) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case v0Stop:
			stop = r
		default:
			panic(r)
		}
	}()
	ended := func() bool { return p.at == len(p.symbol) || p.eat('.') || p.eat('$') } // a suffix may follow
	if p.path(true); !ended() {
		p.mute(func() { p.path(false) }) // the crate that instantiated it
		p.require(ended())
	}
	return 0
}

func (p *v0Printer) require(ok bool) {
	if !ok {
		panic(v0Malformed)
	}
}

func (p *v0Printer) next() byte {
	const maxSteps = 1 << 17 // back-references let a short name stand for a huge one
	p.steps++
	p.require(p.at < len(p.symbol) && p.steps < maxSteps)
	p.at++
	return p.symbol[p.at-1]
}

func (p *v0Printer) eat(c byte) bool {
	return p.at < len(p.symbol) && p.symbol[p.at] == c && p.next() == c
}

func (p *v0Printer) print(parts ...string) {
	if p.muted {
		return
	}
	for _, part := range parts {
		p.out = append(p.out, part...)
	}
	if len(p.out) > maxName {
		panic(v0TooLong)
	}
}

func (p *v0Printer) mute(parse func()) {
	was := p.muted
	p.muted = true
	parse()
	p.muted = was
}

// nest bounds the recursion. Call its result on the way out.
func (p *v0Printer) nest() func() {
	const maxDepth = 500
	p.depth++
	p.require(p.depth < maxDepth)
	return func() { p.depth-- }
}

// list prints items up to an E, and counts them.
func (p *v0Printer) list(separator string, item func()) (count int) {
	for ; !p.eat('E'); count++ {
		if count > 0 {
			p.print(separator)
		}
		item()
	}
	return count
}

func (p *v0Printer) base62() (n uint64) {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	if p.eat('_') {
		return 0
	}
	for !p.eat('_') {
		digit := strings.IndexByte(digits, p.next())
		p.require(digit >= 0)
		n = n*62 + uint64(digit)
	}
	return n + 1
}

// optionalNumber reads a disambiguator (tag s) or the size of a binder (tag G). It is 0 if absent.
func (p *v0Printer) optionalNumber(tag byte) uint64 {
	if !p.eat(tag) {
		return 0
	}
	return p.base62() + 1
}

func (p *v0Printer) backReference(parse func()) {
	tagAt := p.at - 1
	target := p.base62()
	if p.require(target < uint64(tagAt)); !p.muted {
		after := p.at
		p.at = int(target)
		parse()
		p.at = after
	}
}

func (p *v0Printer) identifier() string {
	start := p.at
	isPunycode := p.eat('u')
	size := int(p.next() - '0')
	p.require(size <= 9)
	for size > 0 && size < len(p.symbol) && p.at < len(p.symbol) && p.symbol[p.at]-'0' <= 9 {
		size = 10*size + int(p.next()-'0')
	}
	p.eat('_')
	p.require(size <= len(p.symbol)-p.at)
	p.at += size
	if isPunycode && !p.muted { // the library decodes it as the name of a crate
		name, err := demangle.ToString("_RC" + p.symbol[start:p.at])
		p.require(err == nil)
		return name
	}
	return p.symbol[p.at-size : p.at]
}

// path prints generic arguments after "::" in a value, as Rust source has them.
func (p *v0Printer) path(inValue bool) {
	defer p.nest()()
	switch tag := p.next(); tag {
	case 'C': // a crate
		p.optionalNumber('s')
		p.print(p.identifier())
	case 'N':
		p.nestedPath(inValue)
	case 'M', 'X', 'Y': // <T>, and two forms of <T as Trait>
		if tag != 'Y' {
			p.optionalNumber('s')
			p.mute(func() { p.path(false) }) // where the impl is
		}
		p.print("<")
		if p.typ(); tag != 'M' {
			p.print(" as ")
			p.path(false)
		}
		p.print(">")
	case 'I':
		if p.path(inValue); p.omitGenerics {
			p.mute(func() { p.list("", p.genericArgument) })
			return
		}
		if inValue {
			p.print("::")
		}
		p.print("<")
		p.list(", ", p.genericArgument)
		p.print(">")
	case 'B':
		p.backReference(func() { p.path(inValue) })
	default:
		p.require(false)
	}
}

func (p *v0Printer) nestedPath(inValue bool) {
	namespace := p.next()
	p.path(inValue)
	index, name := p.optionalNumber('s'), p.identifier()
	if 'a' <= namespace && namespace <= 'z' {
		if name != "" {
			p.print("::", name)
		}
		return
	}
	p.require('A' <= namespace && namespace <= 'Z')
	kind := string(namespace)
	switch namespace {
	case 'C':
		kind = "closure"
	case 'S':
		kind = "shim"
	}
	if name != "" {
		kind += ":" + name
	}
	p.print("::{", kind, "#", strconv.FormatUint(index, 10), "}")
}

func (p *v0Printer) genericArgument() {
	switch {
	case p.eat('L'):
		p.lifetime(p.base62())
	case p.eat('K'):
		p.constant()
	default:
		p.typ()
	}
}

// lifetime names one by its De Bruijn index: 1 is the one bound last.
func (p *v0Printer) lifetime(index uint64) {
	switch depth := p.lifetimes - index; {
	case p.muted:
	case index == 0:
		p.print("'_")
	case depth < 26:
		p.print("'", string(rune('a'+depth)))
	default:
		p.require(index <= p.lifetimes)
		p.print("'_", strconv.FormatUint(depth, 10))
	}
}

// withBinder prints "for<'a> " if there is one, and then what it binds.
func (p *v0Printer) withBinder(parse func()) {
	outer := p.lifetimes
	if count := p.optionalNumber('G'); count > 0 && !p.muted {
		for separator := "for<"; count > 0; count, separator = count-1, ", " {
			p.lifetimes++
			p.print(separator)
			p.lifetime(1)
		}
		p.print("> ")
	}
	parse()
	p.lifetimes = outer
}

var v0BasicTypes = [256]string{
	'a': "i8", 'b': "bool", 'c': "char", 'd': "f64", 'e': "str", 'f': "f32", 'h': "u8", 'i': "isize", 'j': "usize",
	'l': "i32", 'm': "u32", 'n': "i128", 'o': "u128", 'p': "_", 's': "i16", 't': "u16", 'u': "()", 'v': "...",
	'x': "i64", 'y': "u64", 'z': "!",
}

func (p *v0Printer) typ() {
	defer p.nest()()
	tag := p.next()
	if basic := v0BasicTypes[tag]; basic != "" {
		p.print(basic)
		return
	}
	switch tag {
	case 'R', 'Q':
		if p.print("&"); p.eat('L') {
			if index := p.base62(); index != 0 {
				p.lifetime(index)
				p.print(" ")
			}
		}
		if tag == 'Q' {
			p.print("mut ")
		}
		p.typ()
	case 'P':
		p.print("*const ")
		p.typ()
	case 'O':
		p.print("*mut ")
		p.typ()
	case 'A', 'S':
		p.print("[")
		if p.typ(); tag == 'A' {
			p.print("; ")
			p.constant()
		}
		p.print("]")
	case 'T':
		if p.print("("); p.list(", ", p.typ) == 1 {
			p.print(",")
		}
		p.print(")")
	case 'F':
		p.withBinder(p.functionType)
	case 'D':
		p.print("dyn ")
		p.withBinder(func() { p.list(" + ", p.dynTrait) })
		p.require(p.eat('L'))
		if index := p.base62(); index != 0 {
			p.print(" + ")
			p.lifetime(index)
		}
	case 'B':
		p.backReference(p.typ)
	default:
		p.at--
		p.path(false)
	}
}

func (p *v0Printer) functionType() {
	if p.eat('U') {
		p.print("unsafe ")
	}
	if p.eat('K') {
		abi := "C"
		if !p.eat('C') {
			abi = strings.ReplaceAll(p.identifier(), "_", "-")
		}
		p.print(`extern "`, abi, `" `)
	}
	p.print("fn(")
	p.list(", ", p.typ)
	if p.print(")"); !p.eat('u') {
		p.print(" -> ")
		p.typ()
	}
}

// dynTrait puts the associated types inside the trait's own brackets: Fn<(u8,), Output = u8>.
func (p *v0Printer) dynTrait() {
	for p.path(false); p.eat('p'); p.print(">") {
		if last := len(p.out) - 1; !p.muted && last >= 0 && p.out[last] == '>' {
			p.out = p.out[:last]
			p.print(", ")
		} else {
			p.print("<")
		}
		p.print(p.identifier(), " = ")
		p.genericArgument()
	}
}

// constant knows the kinds that stable Rust allows: integers, bool and char.
func (p *v0Printer) constant() {
	defer p.nest()()
	tag := p.next()
	switch tag {
	case 'p':
		p.print("_")
		return
	case 'B':
		p.backReference(p.constant)
		return
	}
	if p.require(strings.IndexByte("abchijlmnostxy", tag) >= 0); p.eat('n') {
		p.print("-")
	}
	start := p.at
	for !p.eat('_') {
		p.next()
	}
	hex := p.symbol[start : p.at-1]
	switch n, err := strconv.ParseUint("0"+hex, 16, 64); {
	case err != nil:
		p.print("0x", hex)
	case tag == 'b':
		p.print(strconv.FormatBool(n != 0))
	case tag != 'c':
		p.print(strconv.FormatUint(n, 10))
	case n == 0:
		p.print(`'\0'`)
	case unicode.IsPrint(rune(n)) || strings.ContainsRune("\t\n\r", rune(n)):
		p.print(strconv.QuoteRune(rune(n)))
	default:
		p.print(fmt.Sprintf(`'\u{%x}'`, n))
	}
}
