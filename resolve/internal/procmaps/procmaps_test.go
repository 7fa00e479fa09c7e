package procmaps

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const sampleMaps = `00400000-00401000 r--p 00000000 fe:00 12   /bin/a
00401000-00402000 r-xp 00001000 fe:01 12                         /opt/my app/a\012b (deleted)
7f0000000000-7f0000001000 rwxp 00000000 00:00 0 
7ffd00000000-7ffd00002000 r-xp 00000000 00:00 0                          [vdso]
`

func TestParseMappings(t *testing.T) {
	var got []Region
	err := parseMappings(strings.NewReader(sampleMaps), func(r Region) {
		if r.Executable {
			got = append(got, r)
		}
	})
	want := []Region{
		{Mapping{Start: 0x401000, End: 0x402000, Offset: 0x1000, Device: unix.Mkdev(0xfe, 1), Inode: 12, Path: "/opt/my app/a\nb (deleted)"}, false, true},
		{Mapping{Start: 0x7f0000000000, End: 0x7f0000001000}, true, true},
		{Mapping{Start: 0x7ffd00000000, End: 0x7ffd00002000, Path: "[vdso]"}, false, true},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzParseMappings(f *testing.F) {
	f.Add(sampleMaps)
	f.Fuzz(func(t *testing.T, text string) {
		_ = parseMappings(strings.NewReader(text), func(m Region) {
			if m.Start >= m.End {
				t.Errorf("an empty mapping: %+v", m)
			}
		})
	})
}
