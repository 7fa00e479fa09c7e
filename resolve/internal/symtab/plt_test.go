package symtab

import (
	"bytes"
	"debug/elf"
	"regexp"
	"strconv"
	"testing"
)

// callee finds, with objdump, where the first call in a function goes.
func callee(t *testing.T, listing []byte, function string) uint64 {
	t.Helper()
	m := regexp.MustCompile(`(?s)<` + function + `>:.*?\scall +([0-9a-f]+) `).FindSubmatch(listing)
	if m == nil {
		t.Fatalf("no call in %s", function)
	}
	vaddr, err := strconv.ParseUint(string(m[1]), 16, 64)
	if err != nil {
		t.Fatal(err)
	}
	return vaddr
}

func expectStub(t *testing.T, table *Table, vaddr uint64, want string) {
	t.Helper()
	s, _ := table.Lookup(vaddr)
	if s.Name != want || !s.Stub || s.Start != vaddr {
		t.Fatalf("%#x is %+v, want the stub %s", vaddr, s, want)
	}
	expect(t, table, vaddr, s.Size, want)
}

func TestPLT(t *testing.T) {
	t.Parallel()
	const ibt = "-fcf-protection -Wl,-z,"
	for name, flags := range map[string]string{
		"ld": "", "ld now": "-Wl,-z,now", "ld ibt": ibt + "ibtplt", "gold": "-fuse-ld=gold",
		"lld": "-fuse-ld=lld", "lld ibt": "-fuse-ld=lld " + ibt + "force-ibt",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := build(t, buildLib+flags+"; objdump -d lib.so >listing", "ld.lld", "ld.gold")
			f, listing := open(t, dir, "lib.so"), read(t, dir, "listing")
			table := load(t, f, nil)
			for caller, want := range map[string]string{"calls_getpid": "getpid@plt", "calls_free": "free@plt", "calls_indirect": "indirect@plt"} {
				expectStub(t, table, callee(t, listing, caller), want)
			}
			bare := load(t, parse(t, withoutSections(read(t, dir, "lib.so"))), nil)
			expectStub(t, bare, callee(t, listing, "calls_getpid"), "getpid@plt")

			// The first entry calls the dynamic linker for all; each other byte is a stub's.
			plt := f.Section(".plt")
			expect(t, table, plt.Addr, 16, "")
			for vaddr := plt.Addr + 16; vaddr < plt.Addr+plt.Size; vaddr++ {
				if s, _ := table.Lookup(vaddr); !s.Stub {
					t.Fatalf(".plt+%d is %+v", vaddr-plt.Addr, s)
				}
			}
			if second := f.Section(".plt.sec"); second != nil {
				at := callee(t, listing, "calls_getpid") - second.Addr
				expectStub(t, table, plt.Addr+16+at, "getpid@plt")
			}
		})
	}
}

func TestPLTOfStaticProgram(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"-static", "-static-pie", "-static -fuse-ld=lld"} {
		dir := build(t, `gcc `+flags+` "$SRC/static.c" -o prog; objdump --disassemble=calls_strlen prog >listing; strip prog -o stripped`, "ld.lld")
		stub := callee(t, read(t, dir, "listing"), "calls_strlen")
		expectStub(t, load(t, open(t, dir, "prog"), nil), stub, "strlen@plt")
		expect(t, load(t, open(t, dir, "stripped"), nil), stub, 8, "")
	}
}

func TestPLTOfAArch64(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"", "-z force-bti -z pac-plt"} {
		dir := build(t, `llvm-mc -triple=aarch64 -filetype=obj "$SRC/aarch64.s" -o a.o; ld.lld -shared a.o -o a.so `+flags, "llvm-mc", "ld.lld")
		f := open(t, dir, "a.so")
		table, caller := load(t, f, nil), find(t, f, "caller").Value
		expect(t, table, caller, 12, "caller")
		for i, want := range []string{"first@plt", "shop::total@plt"} {
			at := caller + 4*uint64(i)
			bl, err := readLoaded(f, at, 4)
			if err != nil {
				t.Fatal(err)
			}
			expectStub(t, table, at+4*uint64(u32(bl)&0xffffff), want)
		}
	}
}

func TestTailJumpOfAArch64(t *testing.T) {
	const btiC, movX1X0, back16, cbz, ret = "\x5f\x24\x03\xd5", "\xe1\x03\x00\xaa", "\xfc\xff\xff\x17", "\x40\x00\x00\xb4", "\xc0\x03\x5f\xd6"
	if target, ok := aarch64TailJump([]byte(btiC+movX1X0+back16), 0x100); !ok || target != 0xf8 {
		t.Errorf("got %#x, %v", target, ok)
	}
	for _, code := range []string{cbz + back16, movX1X0 + ret, back16 + ret, ""} {
		if _, ok := aarch64TailJump([]byte(code), 0x100); ok {
			t.Errorf("% x is taken for a tail jump", code)
		}
	}
}

// Binutils before 2.40 put MPX's bnd prefix on the jumps of IBT entries.
func TestStubWithBNDPrefix(t *testing.T) {
	code := []byte(endbr64 + "\xf2\xff\x25\x00\x10\x00\x00\x0f\x1f\x44\x00\x00")
	arch, _ := architectureOf(&elf.File{FileHeader: elf.FileHeader{Class: elf.ELFCLASS64, Machine: elf.EM_X86_64}})
	var stubs []stub
	err := arch.eachStub([]region{{bytes.NewReader(code), 0x20, 16}}, func(s stub) { stubs = append(stubs, s) })
	if err != nil || len(stubs) != 1 || stubs[0].slot != 0x102b || stubs[0].size != 16 {
		t.Errorf("got %+v, %v", stubs, err)
	}
}
