package symtab

import (
	"fmt"
	"testing"

	"github.com/proffs/proffs/resolve/internal/spill"
)

// Each function of the library jumps to the next through the PLT. Its tables take several runs to sort.
func TestALargeLibraryWithNoRoomInMemory(t *testing.T) {
	t.Parallel()
	const count = 50_000
	dir := build(t, fmt.Sprint("seq ", count, ` | awk '{ printf ".globl f%d; .type f%d, @function; f%d: jmp f%d@PLT; .size f%d, 5\n", $1, $1, $1, $1 + 1, $1 }' |
		gcc -shared -nostdlib -xassembler - -o lib.so`))
	store := spill.NewStore(0)
	defer store.Close()
	f, set := open(t, dir, "lib.so"), store.NewSet()
	table, err := Load(set, f, nil)
	if err != nil {
		t.Fatal(err)
	}
	if fixed, _ := table.Bytes(); fixed+set.MemoryBytes() > count {
		t.Errorf("it holds %d bytes", fixed+set.MemoryBytes())
	}
	first := find(t, f, "f1").Value
	for i := uint64(0); i < count; i += 7 {
		at := first + 5*i
		code, err := readLoaded(f, at, 5)
		if err != nil {
			t.Fatal(err)
		}
		function, _ := table.Lookup(at + 4)
		stub, _ := table.Lookup(addRel32(at+5, code[1:]))
		if function.Name != fmt.Sprint("f", i+1) || stub.Name != fmt.Sprint("f", i+2, "@plt") {
			t.Fatalf("f%d is %q, and jumps to %q", i+1, function.Name, stub.Name)
		}
	}
}
