package perfmap

import (
	"fmt"
	"strings"
	"testing"
)

// Whatever is accepted is a real range with a name, and reads the same when written cleanly.
func FuzzParseLine(f *testing.F) {
	for _, seed := range []string{"1000 10 a b\n", "0x10 0X2 f\r\n", "ffffffffffffffff 1 f", "\ufeff1\t1\tf"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		e, ok := parseLine(line)
		if !ok {
			return
		}
		again, ok := parseLine(fmt.Appendf(nil, "%x %x %s\n", e.start, e.end-e.start, e.symbol))
		if e.symbol = strings.TrimRight(e.symbol, blanks); !ok || again != e || e.end < e.start {
			t.Errorf("%q gives %+v, and then %+v", line, e, again)
		}
	})
}
