package memory

import (
	"strings"
	"testing"

	"github.com/proffs/proffs/collector/internal/bpf"
	"github.com/proffs/proffs/resolve"
)

// Stubs are dropped from the inner end of a stack. A frame with no name must stay, or its bytes go to its caller.
func TestCodeWithNoNameIsNoStub(t *testing.T) {
	for method, want := range map[string]siteKind{
		"_new_array_Java": inJVM, "new_type_array Runtime1 stub": inJVM, "[unknown]": inProgram, "[ambiguous]": inProgram,
	} {
		if got := kindOf(&resolve.Place{Image: "[jit]", Tier: resolve.JIT, Frames: []resolve.Frame{{Method: method}}}); got != want {
			t.Errorf("%s is of kind %d, want %d", method, got, want)
		}
	}
}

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
