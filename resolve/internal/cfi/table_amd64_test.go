package cfi

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"testing"
)

const (
	rdi, rbx, r12 = 5, 3, 12
	functionStart = 0x1000
)

// ehFrame describes one function of 256 bytes.
func ehFrame(program ...byte) []byte {
	sized := func(b []byte) []byte { return append(binary.LittleEndian.AppendUint32(nil, uint32(len(b))), b...) }
	cie := sized([]byte{0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, PC, 1, byte(encUint16), cfaDefCFA, SP, 8, cfaOffset | PC, 1})
	return append(cie, sized(append([]byte{byte(len(cie) + 4), 0, 0, 0, 0, functionStart >> 8, 0, 1, 0}, program...))...)
}

func ruleOf(t testing.TB, program ...byte) (*Rule, bool) {
	t.Helper()
	table, err := Parse(amd64, ehFrame(program...), 0)
	if err != nil {
		t.Fatal(err)
	}
	return table.Rule(functionStart + 1)
}

func TestStep(t *testing.T) {
	from := values{SP: stackBase, FP: stackBase + 8, PC: 1, rbx: 0x33, rdi: 0x55}
	caller := func(words, pc, rbxValue uint64) values {
		v := values{SP: stackBase + 8*words, FP: from[FP], PC: pc, rbx: rbxValue}
		if rbxValue == 0 {
			delete(v, rbx)
		}
		return v
	}
	for name, c := range map[string]struct {
		program []byte
		outcome Outcome
		caller  values
	}{
		"entry":                {nil, Caller, caller(1, 0xa, 0x33)},
		"pushed":               {[]byte{cfaDefCFAOffset, 16, cfaOffset | rbx, 2}, Caller, caller(2, 0xb, 0xa)},
		"popped":               {[]byte{cfaOffset | rbx, 2, cfaOffset | r12, 3}, Caller, caller(1, 0xa, 0x33)},
		"saved above the copy": {[]byte{cfaOffsetExtendedSF, rbx, 0x70}, Caller, caller(1, 0xa, 0)},
		"saved far below":      {[]byte{cfaOffset | rbx, 100}, Caller, caller(1, 0xa, 0)},
		"undefined":            {[]byte{cfaUndefined, rbx}, Caller, caller(1, 0xa, 0)},
		"in a register":        {[]byte{cfaRegister, rbx, rdi}, Caller, caller(1, 0xa, 0x55)},
		"a value":              {[]byte{cfaValExpression, rbx, 2, opPlusUconst, 1}, Caller, caller(1, 0xa, stackBase+9)},
		"vfork":                {[]byte{cfaDefCFAOffset, 0, cfaRegister, PC, rdi}, Caller, caller(0, 0x55, 0x33)},
		"longjmp":              {[]byte{cfaValOffsetSF, SP, 0x7e}, Caller, caller(3, 0xa, 0x33)},
		"set_loc, not reached": {[]byte{cfaSetLoc, 2, functionStart >> 8, cfaDefCFAOffset, 16}, Caller, caller(1, 0xa, 0x33)},
		"set_loc, reached":     {[]byte{cfaSetLoc, 1, functionStart >> 8, cfaDefCFAOffset, 16}, Caller, caller(2, 0xb, 0x33)},
		"no return address":    {[]byte{cfaUndefined, PC}, Outermost, nil},
		"null return address":  {[]byte{cfaDefCFAOffset, 24}, Outermost, nil},
		"past the copy":        {[]byte{cfaDefCFAOffset, 32, cfaOffset | rbx, 4}, OutOfStack, nil},
		"CFA past the copy":    {[]byte{cfaDefCFAExpression, 3, opBreg0 + SP, 24, opDeref}, OutOfStack, nil},
		"CFA unknown":          {[]byte{cfaDefCFARegister, r12}, Broken, nil},
		"its own caller":       {[]byte{cfaDefCFAOffset, 0, cfaRegister, PC, PC}, Broken, nil},
	} {
		t.Run(name, func(t *testing.T) {
			rule, ok := ruleOf(t, c.program...)
			if !ok {
				t.Fatal("no rule")
			}
			checkStep(t, rule, from, stackOf(0xa, 0xb, 0), c.outcome, c.caller)
		})
	}
}

func TestKeepsFramePointer(t *testing.T) {
	pushed, _ := ruleOf(t, cfaDefCFAOffset, 16, cfaOffset|FP, 2)
	linked, _ := ruleOf(t, cfaDefCFA, FP, 16, cfaOffset|FP, 2, cfaOffset|rbx, 3)
	if pushed.KeepsFramePointer() || !linked.KeepsFramePointer() {
		t.Errorf("after push: %v; after mov: %v", pushed.KeepsFramePointer(), linked.KeepsFramePointer())
	}
}

func TestRememberedRowsNest(t *testing.T) {
	const remember, restore, offset = cfaRememberState, cfaRestoreState, cfaDefCFAOffset
	nested := []byte{remember, offset, 16, remember, offset, 24, remember, restore, offset, 32, remember, offset, 40}
	for _, want := range []int64{32, 16, 8} {
		nested = append(nested, restore)
		if rule, ok := ruleOf(t, nested...); !ok || rule.cfaOffset != want {
			t.Errorf("%x gives %+v, want the offset %d", nested, rule, want)
		}
	}
	table, err := Parse(amd64, ehFrame(remember, offset, 16, restore), 0)
	if err != nil {
		t.Fatal(err)
	}
	if n := testing.AllocsPerRun(10, func() { table.runTo(new(interpreter), functionStart) }); n != 0 {
		t.Errorf("one remembered row makes %v allocations", n)
	}
}

func TestCorruptProgramHasNoRule(t *testing.T) {
	for name, program := range map[string][]byte{
		"unknown instruction": {0x3f},
		"cut short":           {cfaDefCFA, SP},
		"no such register":    {cfaDefCFARegister, 99},
		"rows out of order":   {cfaAdvanceLoc | 1, cfaSetLoc, 0, functionStart >> 8},
		"nothing remembered":  {cfaRestoreState},
		"endless number":      append([]byte{cfaDefCFAOffset}, bytes.Repeat([]byte{0x80}, 20)...),
		"huge expression":     {cfaDefCFAExpression, 0xff, 0xff, 0xff, 0xff, 0x7f},
		"remembers too much":  bytes.Repeat([]byte{cfaRememberState}, maxRemembered+1),
		"too long":            make([]byte, 2*maxProgramBytes),
	} {
		if _, ok := ruleOf(t, program...); ok {
			t.Errorf("%s: got a rule", name)
		}
	}
}

func TestAdvanceDoesNotWrap(t *testing.T) {
	for _, delta := range []byte{1, 2} {
		c := cie{arch: amd64, codeAlign: 1 << 63, program: reader{data: []byte{cfaDefCFA, SP, 8}}}
		f := fde{start: 1 << 63, size: 1, program: reader{data: []byte{cfaAdvanceLoc | delta, cfaDefCFAOffset, 16}}}
		if r := new(interpreter); r.runTo(&c, &f, f.start) {
			t.Errorf("an advance of %d gives %+v", delta, r.cfa)
		}
	}
}

func TestTerminatorEndsEHFrame(t *testing.T) {
	if _, err := Parse(amd64, append(make([]byte, 4), ehFrame()...), 0); !errors.Is(err, errNoTables) {
		t.Errorf("records after the terminator: %v", err)
	}
	if _, err := Parse(amd64, append(ehFrame(), 0, 0, 0, 0), 0); err != nil {
		t.Errorf("records before the terminator: %v", err)
	}
}

func TestReturnColumnIsRestoredToo(t *testing.T) {
	var r row
	r.cfa = frameAddress{reg: SP, offset: 8}
	r.columns[rbx] = column{kind: atOffset, number: -8}
	from, caller := values{SP: stackBase, PC: 1, rbx: 0x33}, values{SP: stackBase + 8, PC: 0xa, rbx: 0xa}
	checkStep(t, r.compile(&cie{arch: amd64, returnColumn: rbx}), from, stackOf(0xa), Caller, caller)
}

func TestLoadRefuses(t *testing.T) {
	image := readFile(t, compile(t, "gcc", "testdata/walk.c"))
	_, f := mustLoad(t, image)
	sizeField := binary.LittleEndian.Uint64(image[0x28:]) + 64*uint64(slices.Index(f.Sections, f.Section(".eh_frame"))) + 32
	for size, want := range map[uint64]string{
		0: errNoTables.Error(), 100 << 20: ".eh_frame: the file is cut short: EOF", 1 << 40: ".eh_frame: over the limit of 128 MiB",
	} {
		binary.LittleEndian.PutUint64(image[sizeField:], size)
		f, err := elf.NewFile(bytes.NewReader(image))
		if err == nil {
			_, err = Load(amd64, f)
		}
		if err == nil || err.Error() != want {
			t.Errorf("size %d: got %v, want %s", size, err, want)
		}
	}
	if _, err := Parse(amd64, []byte("not a table"), 0); !errors.Is(err, errNoTables) {
		t.Errorf("Parse: %v", err)
	}
}

func TestEqualRulesShareAPointer(t *testing.T) {
	table, err := Parse(amd64, ehFrame(cfaAdvanceLoc|1, cfaDefCFAOffset, 16, cfaAdvanceLoc|1, cfaDefCFAOffset, 8), 0)
	if err != nil {
		t.Fatal(err)
	}
	before := table.Bytes()
	var rules [3]*Rule
	var wg sync.WaitGroup
	for i := range rules {
		wg.Go(func() { rules[i], _ = table.Rule(functionStart + uint64(i)) })
	}
	wg.Wait()
	if rules[0] != rules[2] || rules[0] == rules[1] || table.Bytes() <= before {
		t.Errorf("rules %v; bytes went from %d to %d", rules, before, table.Bytes())
	}
}

// exercise steps by the rules at the start of each function.
func exercise(t *testing.T, table *Table) {
	for _, s := range table.sections {
		for _, e := range s.index.entries.Slice(0, 16) {
			for _, into := range []uint64{0, 1, 17, 90} {
				exerciseAt(t, table, s.index.base+uint64(e.start)+into)
			}
		}
	}
}

func exerciseAt(t *testing.T, table *Table, vaddr uint64) {
	rule, ok := table.Rule(vaddr)
	if !ok {
		return
	}
	from := values{SP: stackBase, FP: stackBase + 8, PC: 1, rbx: 3}.regs()
	regs := from
	if outcome := rule.Step(&regs, stackOf(1, stackBase+24, 3, 4, 5, 6)); outcome != Caller && regs != from {
		t.Fatalf("%v changed the registers", outcome)
	} else if regs.Known&(1<<SP) == 0 || regs.Known&(1<<PC) == 0 {
		t.Fatal("the caller has no SP or PC")
	}
}

func FuzzLoad(f *testing.F) {
	small := []string{"testdata/walk.c", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro"}
	f.Add(readFile(f, compile(f, "gcc", small...)))
	f.Add(readFile(f, compile(f, "gcc", append(small, "-g1", "-fno-asynchronous-unwind-tables")...)))
	f.Fuzz(func(t *testing.T, image []byte) {
		if file, err := elf.NewFile(bytes.NewReader(image)); err == nil {
			if table, err := Load(amd64, file); err == nil {
				exercise(t, table)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add(ehFrame(cfaDefCFAOffset, 16, cfaOffset|FP, 2, cfaRememberState, cfaAdvanceLoc|1, cfaRestoreState))
	f.Add(ehFrame(cfaDefCFAExpression, 3, opBreg0+FP, 0, opDeref, cfaExpression, FP, 2, opBreg0+FP, 0))
	f.Fuzz(func(t *testing.T, data []byte) {
		if table, err := Parse(amd64, data, 0); err == nil {
			exercise(t, table)
		}
	})
}

func BenchmarkStep(b *testing.B) {
	for name, program := range map[string][]byte{
		"no saves":   {cfaDefCFAOffset, 56},
		"two saves":  {cfaDefCFAOffset, 56, cfaOffset | FP, 2, cfaOffset | rbx, 3},
		"six saves":  {cfaDefCFAOffset, 56, cfaOffset | FP, 2, cfaOffset | rbx, 3, cfaOffset | 12, 4, cfaOffset | 13, 5, cfaOffset | 14, 6, cfaOffset | 15, 7},
		"expression": {cfaDefCFAExpression, 2, opBreg0 + SP, 8},
	} {
		b.Run(name, func(b *testing.B) {
			rule, _ := ruleOf(b, program...)
			regs, stack := values{SP: stackBase}.regs(), stackOf(1, 2, 3, 4, 5, 6, 7)
			for b.Loop() {
				regs.Value[SP] = stackBase
				if rule.Step(&regs, stack) != Caller {
					b.Fatal("no caller")
				}
			}
		})
	}
}

func BenchmarkLibc(b *testing.B) {
	path := systemLibrary(b, "libc.so.6")
	table, f := mustLoad(b, readFile(b, path))
	rows := readelfRows(b, path)
	b.Run("Load", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if _, err := Load(amd64, f); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("Rule", func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			table.Rule(rows[i%len(rows)].from)
		}
	})
}
