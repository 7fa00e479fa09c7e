package x86frame

import (
	"debug/elf"
	"encoding/binary"
	"flag"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/machinecode"
	"github.com/proffs/proffs/resolve/internal/symtab"
	"github.com/proffs/proffs/testdata/need"
)

var (
	library   = flag.String("library", "libstdc++.so.6", "whose unwind table is compared with its instructions")
	addresses = flag.Int("addresses", 3000, "how many of its instructions")
)

// textSection is an image with the symbols that a stripped library has.
type textSection struct {
	start   uint64
	bytes   []byte
	symbols *symtab.Table
}

func (s *textSection) Code(address uint64) []byte {
	return s.bytes[min(address-s.start, uint64(len(s.bytes))):]
}

func (s *textSection) Function(address uint64) (machinecode.Function, bool) {
	symbol, ok := s.symbols.Lookup(address)
	return machinecode.Function{Name: strings.TrimSuffix(symbol.Name, "@plt"), Start: symbol.Start, Size: symbol.Size, Stub: symbol.Stub}, ok
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A compiler's table says where the return address is at every instruction of a large body of real code, with its
// cold parts and landing pads. What the instructions make certain must agree.
func TestInstructionsAgreeWithACompilersTable(t *testing.T) {
	path := *library
	if !strings.Contains(path, "/") {
		path = strings.TrimSpace(string(must(exec.Command(need.Program(t, "g++"), "-print-file-name="+path).Output())))
	}
	f := must(elf.Open(path))
	defer f.Close()
	table, text, image := must(cfi.Load(arch.AMD64, f)), f.Section(".text"), &textSection{symbols: must(symtab.Load(nil, f, nil))}
	for _, p := range f.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 {
			image.start, image.bytes = p.Vaddr, make([]byte, p.Filesz)
			must(p.ReadAt(image.bytes, 0))
		}
	}
	a := New(image, 64, 0)
	var queries []machinecode.Query
	for pc := text.Addr; pc < text.Addr+text.Size; {
		in := a.decode(image.Code(pc), pc)
		if in.op != opNop && in.op != opTrap {
			queries = append(queries, machinecode.Query{PC: pc, Interrupted: true})
		}
		if pc += uint64(in.size); in.op == opCall {
			queries = append(queries, machinecode.Query{PC: pc})
		}
	}

	// Each word of this stack holds its own address, so a step yields where it found the return address.
	const sp, fp, size = 1 << 20, 1<<20 + 1<<17, 1 << 18
	stack := cfi.Stack{Base: sp}
	for at := uint64(sp); at < sp+size; at += 8 {
		stack.Bytes = binary.LittleEndian.AppendUint64(stack.Bytes, at)
	}
	var asked, certain, wrong int
	for random := rand.New(rand.NewPCG(1, 1)); asked < *addresses; {
		q := queries[random.IntN(len(queries))]
		inside := q.PC
		if !q.Interrupted {
			inside--
		}
		var regs cfi.Regs
		regs.Set(arch.AMD64.SP, sp)
		regs.Set(arch.AMD64.FP, fp)
		if rule, ok := table.Rule(inside); !ok || rule.Step(&regs, stack) != cfi.Caller {
			continue
		}
		asked++
		layouts := a.Frame(q).Layouts
		if len(layouts) == 0 || !layouts[0].Certain {
			if asked%50 == 0 {
				t.Logf("uncertain at %#x (interrupted: %v)", q.PC, q.Interrupted)
			}
			continue
		}
		certain++
		got, want := layouts[0].PC, Expression{SP, []int64{int64(regs.Value[arch.AMD64.PC] - sp), 0}}
		if want.Offsets[0] >= fp-sp {
			want = Expression{BP, []int64{want.Offsets[0] - (fp - sp), 0}}
		}
		if got.Register == want.Register && !got.equal(want) {
			wrong++
			t.Logf("at %#x (interrupted: %v): got %v, want %v", q.PC, q.Interrupted, got, want)
		}
	}
	t.Logf("of %d addresses, %d are certain and %d of those wrong", asked, certain, wrong)
	// A wrong one is not yet a false stack: the word that it finds must also be a return address from a fitting call.
	if certain < asked*85/100 || wrong > asked/1000 {
		t.Error("want at least 85% certain, and at most 0.1% wrong")
	}
}
