package armframe

import (
	"debug/elf"
	"encoding/binary"
	"flag"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/machinecode"
	"github.com/proffs/proffs/testdata/need"
)

var (
	library   = flag.String("library", "/usr/aarch64-linux-gnu/lib/libc.so.6", "whose unwind table is compared with its instructions")
	addresses = flag.Int("addresses", 20_000, "how many of its instructions")
)

// GCC's table says where the return address is at every instruction of a large body of real code. What the instructions
// make certain with no symbol must agree.
func TestInstructionsAgreeWithGCCsTable(t *testing.T) {
	file, err := os.Open(*library)
	need.That(t, err == nil, *library)
	defer file.Close()
	f, err := elf.NewFile(file)
	check(t, err)
	table, err := cfi.Load(arch.ARM64, f)
	check(t, err)
	text := f.Section(".text")
	image := code{start: f.Section(".plt").Addr}
	image.bytes = make([]byte, text.Addr+text.Size-image.start)
	_, err = file.ReadAt(image.bytes, int64(f.Section(".plt").Offset))
	check(t, err)

	// Each word of this stack holds its own address, so a step yields where it found the return address.
	const top, size, link = 1 << 20, 1 << 18, 4
	stack := cfi.Stack{Base: top}
	for at := uint64(top); at < top+size; at += 8 {
		stack.Bytes = binary.LittleEndian.AppendUint64(stack.Bytes, at)
	}
	a, pc := New(image, 0), arch.ARM64.PC
	var asked, certain, wrong int
	for random := rand.New(rand.NewPCG(1, 1)); asked < *addresses; {
		q := machinecode.Query{PC: text.Addr + random.Uint64N(text.Size)&^3, Interrupted: true}
		rule, ok := table.Rule(q.PC)
		if op := a.instruction(q.PC).op; !ok || op == opNop || table.Trust(q.PC) == cfi.Nowhere {
			continue
		} else if op == opCall {
			q = machinecode.Query{PC: q.PC + instructionSize}
		}
		var regs cfi.Regs
		regs.Set(sp, top)
		regs.Set(fp, top+size/2)
		regs.Set(lr, link)
		want := regs
		if rule.Step(&want, stack) != cfi.Caller {
			continue
		}
		asked++
		layouts := a.Frame(q).Certain
		if len(layouts) == 0 {
			continue
		}
		certain++
		got := regs
		outcome := cfi.Derive(arch.ARM64, layouts[0], false).Step(&got, stack)
		// The two may go by different registers, or one by the link register and the other by its slot.
		byFP := func(r cfi.Regs) bool { return r.Value[sp] >= top+size/2 }
		inSlots := got.Value[pc] != link && want.Value[pc] != link
		if outcome == cfi.Caller && (byFP(got) == byFP(want) && got.Value[sp] != want.Value[sp] ||
			inSlots && got.Value[sp]-got.Value[pc] != want.Value[sp]-want.Value[pc]) {
			wrong++
			t.Logf("at %#x (interrupted: %v): got the PC from %#x and SP %#x, want %#x and %#x",
				q.PC, q.Interrupted, got.Value[pc], got.Value[sp], want.Value[pc], want.Value[sp])
		}
	}
	t.Logf("of %d addresses, %d are certain and %d of those wrong", asked, certain, wrong)
	if certain < asked*98/100 || wrong > asked/2000 {
		t.Error("want at least 98% certain, and at most 0.05% wrong")
	}
}

func check(t *testing.T, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}
