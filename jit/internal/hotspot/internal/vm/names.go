package vm

import "strings"

// className turns an internal name into one that is the same from run to run: a hidden class loses its address, and a
// lambda the serial number that JDK 20 and earlier give it.
func className(internal string) string {
	if at := strings.LastIndex(internal, "+0x"); at > 0 && len(internal) > at+3 && strings.Trim(internal[at+3:], "0123456789abcdef") == "" {
		internal = internal[:at]
	}
	if unnumbered := strings.TrimRight(internal, "0123456789"); strings.HasSuffix(unnumbered, "$$Lambda$") {
		internal = strings.TrimSuffix(unnumbered, "$")
	}
	return strings.ReplaceAll(internal, "/", ".")
}

// sourcePath puts a source file's name in the directory of its class's package, as a source tree has it.
func sourcePath(internalClass, file string) string {
	if file == "" {
		return ""
	}
	return internalClass[:strings.LastIndexByte(internalClass, '/')+1] + file
}
