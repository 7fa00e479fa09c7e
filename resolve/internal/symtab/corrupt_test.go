package symtab

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// Offsets in Elf64_Shdr.
const shFlags, shOffset, shSize, shLink = 8, 24, 32, 40

// edited returns a copy of the file with more bytes at its end, and a function
// that sets a word in the header of one of the copy's sections.
func edited(t *testing.T, data []byte, section string, more []byte) ([]byte, func(field, value int)) {
	t.Helper()
	index := slices.IndexFunc(parse(t, data).Sections, func(s *elf.Section) bool { return s.Name == section })
	data = slices.Concat(data, more)
	header := data[int(u64(data[40:]))+64*index:]
	return data, func(field, value int) { binary.LittleEndian.PutUint64(header[field:], uint64(value)) }
}

func patched(t *testing.T, data []byte, section string, field, value int) []byte {
	t.Helper()
	data, set := edited(t, data, section, nil)
	set(field, value)
	return data
}

func replaced(t *testing.T, data []byte, section string, flags elf.SectionFlag, contents []byte) []byte {
	t.Helper()
	longer, set := edited(t, data, section, contents)
	set(shFlags, int(flags))
	set(shOffset, len(data))
	set(shSize, len(contents))
	return longer
}

func compressed(t *testing.T, data []byte, section string, contents []byte) []byte {
	t.Helper()
	header, err := binary.Append(nil, binary.LittleEndian, elf.Chdr64{Type: uint32(elf.COMPRESS_ZLIB), Size: uint64(len(contents)), Addralign: 1})
	if err != nil {
		t.Fatal(err)
	}
	packed := bytes.NewBuffer(header)
	w, _ := zlib.NewWriterLevel(packed, zlib.BestSpeed)
	if _, err := w.Write(contents); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return replaced(t, data, section, elf.SHF_COMPRESSED, packed.Bytes())
}

func TestCorruptFiles(t *testing.T) {
	t.Parallel()
	dir := build(t, buildLib+addMiniDebugInfo, "xz")
	good := read(t, dir, "lib.so")
	truth := parse(t, good)
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"past the end": {patched(t, good, ".symtab", shOffset, 1<<30), "truncated"},
		"too long":     {patched(t, good, ".strtab", shSize, 100<<20), "truncated"},
		"huge":         {patched(t, good, ".dynstr", shSize, 1<<40), "truncated"},
		"bad link":     {patched(t, good, ".symtab", shLink, 9999), "no string table"},
		"half symbol":  {patched(t, good, ".dynsym", shSize, 30), "inside a symbol"},
		"bomb":         {compressed(t, good, ".strtab", make([]byte, maxInflated+1)), "limit"},
	} {
		if _, err := Load(nil, parse(t, c.data), nil); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error with %q", name, err, c.want)
		}
	}

	t.Run("compressed tables load", func(t *testing.T) {
		names, err := truth.Section(".strtab").Data()
		if err != nil {
			t.Fatal(err)
		}
		table := load(t, parse(t, compressed(t, good, ".strtab", names)), nil)
		expectAll(t, table, truth, map[string]string{"private_loop": "private_loop"})
	})

	t.Run("bad supplements cost only their names", func(t *testing.T) {
		mini, packed := read(t, dir, "mini.so"), read(t, dir, "mini.xz")
		// The first block header: size, flags, optional sizes, then LZMA2's id, length and dictionary.
		greedy := bytes.Clone(packed)
		header := greedy[12 : 12+4*int(greedy[12])]
		header[bytes.LastIndex(header, []byte{0x21, 1})+2] = 39 // 3 GiB
		binary.LittleEndian.PutUint32(greedy[12+len(header):], crc32.ChecksumIEEE(header))
		for want, table := range map[string]*Table{
			"debug file":    load(t, open(t, dir, "stripped.so"), parse(t, patched(t, good, ".symtab", shOffset, 1<<30))),
			"MiniDebugInfo": load(t, parse(t, replaced(t, mini, ".gnu_debugdata", 0, packed[:len(packed)/2])), nil),
			"dictionary":    load(t, parse(t, replaced(t, mini, ".gnu_debugdata", 0, greedy)), nil),
		} {
			expectAll(t, table, truth, map[string]string{"exported": "exported", "private_loop": ""})
			if err := table.Skipped(); err == nil || !strings.Contains(err.Error(), want) || !table.Stripped() {
				t.Errorf("Skipped() = %v, want an error with %q", err, want)
			}
		}
	})

	t.Run("open refuses", func(t *testing.T) {
		names, err := truth.Section(".shstrtab").Data()
		if err != nil {
			t.Fatal(err)
		}
		for name, data := range map[string][]byte{
			"empty": nil, "text": bytes.Repeat([]byte("text"), 99), "cut": good[:len(good)/2],
			"compressed names": compressed(t, good, ".shstrtab", names),
			"long names":       replaced(t, good, ".shstrtab", 0, append(names, make([]byte, 8<<20)...)),
		} {
			if _, err := Open(bytes.NewReader(data)); err == nil {
				t.Errorf("%s: no error", name)
			}
		}
	})

	t.Run("random damage", func(t *testing.T) {
		random := rand.New(rand.NewPCG(3, 4))
		for _, seed := range [][]byte{good, withoutSections(good), read(t, dir, "mini.so")} {
			for range 400 {
				data := bytes.Clone(seed)
				for range 20 {
					data[random.IntN(len(data))] = byte(random.Uint32())
				}
				checkAnyFile(t, data)
			}
		}
	})
}

// checkAnyFile checks what must hold whatever the bytes are.
func checkAnyFile(t *testing.T, data []byte) {
	f, err := Open(bytes.NewReader(data))
	if err != nil {
		return
	}
	BuildID(f)
	table, err := Load(nil, f, nil)
	if err != nil {
		return
	}
	for _, e := range table.entries() {
		for _, vaddr := range []uint64{e.start - 1, e.start, e.start + uint64(e.size)} {
			if s, ok := table.Lookup(vaddr); ok && (s.Name == "" || vaddr-s.Start >= s.Size) {
				t.Fatalf("%#x is %+v", vaddr, s)
			}
		}
	}
}

func FuzzLoad(f *testing.F) {
	const small = "-Wl,-z,noseparate-code,-z,norelro "
	dir := build(f, buildLib+small+addMiniDebugInfo+`
		gcc -shared -nostdlib -s -Wl,-soname=linux-vdso.so.1 "$SRC/vdso.s" -o vdso.so `+small, "xz")
	for _, name := range []string{"lib.so", "mini.so", "vdso.so"} {
		f.Add(read(f, dir, name))
		f.Add(withoutSections(read(f, dir, name)))
	}
	f.Fuzz(checkAnyFile)
}
