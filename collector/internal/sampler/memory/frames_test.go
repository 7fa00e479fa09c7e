package memory

import (
	"strings"
	"testing"

	"github.com/proffs/proffs/collector/internal/bpf"
)

func TestJavaName(t *testing.T) {
	long := strings.Repeat("x", bpf.MaxClassBytes)
	for class, want := range map[string]string{
		"java/lang/String": "java.lang.String", "[B": "byte[]", "[[Ljava/util/Map$Entry;": "java.util.Map$Entry[][]", "B": "B", "Lion": "Lion",
		"a/Shop$$Lambda+0x00007f3c1c000a00": "a.Shop$$Lambda", "": "?", long: long + "…",
	} {
		if got := javaName(class); got != want {
			t.Errorf("javaName(%q) = %q, want %q", class, got, want)
		}
	}
}
