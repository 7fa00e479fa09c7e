package php

import (
	"encoding/binary"
	"errors"
	"testing"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
)

func TestDetect(t *testing.T) {
	for path, want := range map[string]bool{
		"/usr/bin/php": true, "/usr/sbin/php-fpm8.2 (deleted)": true, "/usr/sbin/php-fpm83": true, "/usr/bin/php-cgi": true,
		"/usr/lib/apache2/modules/libphp8.2.so": true, "/usr/lib/apache2/mod_php83.so": true, "/usr/bin/lsphp": true,
		"/usr/lib/php/20220829/opcache.so": false, "/opt/phpstorm": false, "": false,
	} {
		if got := (Runtime{}).Detect(code.Mapping{Path: path}); got != want {
			t.Errorf("%q: got %v", path, got)
		}
	}
}

func TestVersions(t *testing.T) {
	for version, want := range map[string]int{"8.2.0": 2, "8.3.6-0ubuntu0.24.04.1": 3, "8.5.0RC1": 5, "8.1.30": 0, "8.6.0-dev": 0, "9.2.0": 0, "8.2": 0} {
		_, minor, err := parseVersion(version)
		if _, unsupported := errors.AsType[*capture.UnsupportedError](err); minor != want || unsupported != (want == 0) {
			t.Errorf("%s: got %d and %v", version, minor, err)
		}
	}
}

const (
	// push %r13; push %rbx; sub $0x78,%rsp; je .+2; jmp *(%r15)
	plainLoop = "\x41\x55\x53\x48\x83\xec\x78\x74\x00\x41\xff\x27"
	// push %rbp; mov %rsp,%rbp; add $-128,%rsp; je .+2; sub $8,%rsp; jae .-0xfa
	framedLoop = endbr64 + "\x55\x48\x89\xe5\x48\x83\xc4\x80\x74\x00\x48\x83\xec\x08\x0f\x83\x00\xff\xff\xff"
)

func TestShapeOfTheLoop(t *testing.T) {
	for text, want := range map[string]loopShape{
		plainLoop:  {Body: loopAt + 9, FrameBytes: 0x88},
		framedLoop: {Body: loopAt + 14, FrameBytes: 0x88, Framed: 1, ColdEntry: loopAt + 24 - 0x100},
	} {
		if got := shapeOf([]byte(text), loopAt); got != want {
			t.Errorf("%x: got %+v, want %+v", text, got, want)
		}
	}
}

func TestShapeOfTheLoopOnARM64(t *testing.T) {
	text, _ := binary.Append(nil, binary.LittleEndian, []uint32{
		0xd503233f, // paciasp
		0xd10243ff, // sub sp, sp, #0x90
		0xa9047bfd, // stp x29, x30, [sp, #64]
		0x910103fd, // add x29, sp, #64
		0xb4000040, // cbz x0, #8
		0xd10043ff, // sub sp, sp, #16
	})
	if got, want := shapeOfARM64(text, loopAt), (loopShape{Body: loopAt + 20, FrameBytes: 72, Framed: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func FuzzShapeOf(f *testing.F) {
	f.Add([]byte(plainLoop))
	f.Add([]byte(framedLoop))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, read := range shapeReaders {
			if shape := read(text, loopAt); shape.Body > loopAt+uint64(len(text)) || (span{loopAt, uint64(len(text))}).has(shape.ColdEntry) {
				t.Errorf("got %+v", shape)
			}
		}
	})
}

func FuzzParseVersion(f *testing.F) {
	f.Add("8.4.1-dev")
	f.Fuzz(func(t *testing.T, version string) {
		if found, minor, err := parseVersion(version); err == nil && (minor < oldestMinor || minor > newestMinor || found.Version != version) {
			t.Errorf("got %d and %+v", minor, found)
		}
	})
}
