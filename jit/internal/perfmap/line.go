package perfmap

import (
	"bytes"
	"strconv"

	"github.com/proffs/proffs/jit/internal/codemap"
)

// entry is one line of a map.
type entry struct {
	start, end uint64
	symbol     string
}

const blanks = " \t\r\n"

// parseLine reads "ADDRESS SIZE NAME". The numbers are hexadecimal, with or without 0x, and the name may hold spaces.
func parseLine(line []byte) (entry, bool) {
	start, line, hasStart := cutHex(bytes.TrimPrefix(line, []byte("\ufeff")))
	size, line, hasSize := cutHex(line)
	name := bytes.Trim(line, blanks)
	if !hasStart || !hasSize || len(name) == 0 || start+size < start {
		return entry{}, false
	}
	return entry{start, start + size, string(name[:min(len(name), codemap.MaxSymbol)])}, true
}

func cutHex(line []byte) (value uint64, rest []byte, ok bool) {
	line = bytes.TrimLeft(line, " \t")
	end := bytes.IndexAny(line, " \t")
	if end < 0 {
		return 0, nil, false
	}
	digits := line[:end]
	if len(digits) > 2 && digits[0] == '0' && digits[1]|0x20 == 'x' {
		digits = digits[2:]
	}
	value, err := strconv.ParseUint(string(digits), 16, 64)
	return value, line[end:], err == nil
}
