package aot

import "strings"

// methodName is the parts of "int java.lang.String.indexOf(int, int)".
type methodName struct{ result, class, method, parameters string }

// parseSignature reads a method as a map prints it, and as HotSpot's own perf maps do.
func parseSignature(signature string) (methodName, bool) {
	result, rest, _ := strings.Cut(signature, " ")
	open := strings.LastIndexByte(rest, '(')
	if open < 0 || !strings.HasSuffix(rest, ")") {
		return methodName{}, false
	}
	name, ok := parseBareName(rest[:open])
	name.result, name.parameters = result, rest[open:]
	return name, ok
}

// parseBareName reads "java.lang.String.indexOf".
func parseBareName(name string) (methodName, bool) {
	dot := strings.LastIndexByte(name, '.')
	if dot <= 0 || dot == len(name)-1 {
		return methodName{}, false
	}
	return methodName{class: name[:dot], method: name[dot+1:]}, true
}

// stableName drops what differs from run to run: the address in a hidden class's name, as in
// "shop.Cart$$Lambda/0x800000011", and the serial number that older JDKs give a lambda.
func stableName(name string) string {
	const mark = "/0x"
	before, after, hidden := strings.Cut(name, mark)
	if !hidden {
		return name
	}
	if unnumbered := strings.TrimRight(before, "0123456789"); strings.HasSuffix(unnumbered, "$$Lambda$") {
		before = strings.TrimSuffix(unnumbered, "$")
	}
	return before + strings.TrimLeft(after, "0123456789abcdef")
}
