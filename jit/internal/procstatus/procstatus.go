// Package procstatus parses /proc/PID/status.
package procstatus

import (
	"strconv"
	"strings"
)

// Numbers returns the values on one line, or nil if any is not a number.
func Numbers(status, key string) (values []uint32) {
	_, rest, _ := strings.Cut(status, "\n"+key+":")
	line, _, _ := strings.Cut(rest, "\n")
	for field := range strings.FieldsSeq(line) {
		value, err := strconv.ParseUint(field, 10, 32)
		if err != nil {
			return nil
		}
		values = append(values, uint32(value))
	}
	return values
}
