package main

// Libraries that are mapped from inside other files.

import (
	"archive/zip"
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
	"strings"
	"testing"
)

func buildPacked(t *testing.T, name string) []byte {
	t.Helper()
	library, err := os.ReadFile(buildC(t, "packed.c", "-DNAME="+name, "-g", "-shared", "-nostdlib", "-Wl,-e,entry"))
	Must(t, err)
	return library
}

// alignedZip stores libraries as lib/0.so and so on, each at a page boundary as zipalign does.
func alignedZip(t *testing.T, libraries ...[]byte) (file []byte, offsets []int) {
	t.Helper()
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	for i, library := range libraries {
		const headerBytes = 30
		size, page := uint64(len(library)), os.Getpagesize()
		header := &zip.FileHeader{Name: fmt.Sprintf("lib/%d.so", i), CRC32: crc32.ChecksumIEEE(library), CompressedSize64: size, UncompressedSize64: size}
		Must(t, archive.Flush())
		start := buffer.Len() + headerBytes + len(header.Name)
		header.Extra = make([]byte, page-start%page)
		member, err := archive.CreateRaw(header)
		Must(t, err)
		_, err = member.Write(library)
		Must(t, err)
		offsets = append(offsets, start+len(header.Extra))
	}
	Must(t, archive.Close())
	return buffer.Bytes(), offsets
}

func TestLibrariesInsideAnotherFile(t *testing.T) {
	t.Parallel()
	loader, alpha, omega := buildC(t, "packed.c"), buildPacked(t, "alpha"), buildPacked(t, "omega")
	archive, members := alignedZip(t, alpha, omega)
	joined := func(head []byte) []byte {
		file := make([]byte, 3<<16)
		copy(file, head)
		copy(file[1<<16:], alpha)
		copy(file[2<<16:], omega)
		return file
	}
	for name, c := range map[string]struct {
		file    []byte
		offsets []int
		images  []string
	}{
		"zip":                    {archive, members, []string{"!/lib/0.so", "!/lib/1.so"}},
		"after a script":         {joined([]byte("#!/bin/sh\n")), []int{1 << 16, 2 << 16}, []string{"!0x10000", "!0x20000"}},
		"after another ELF file": {joined(omega), []int{1 << 16, 2 << 16}, []string{"!0x10000", "!0x20000"}},
	} {
		t.Run(name, func(t *testing.T) {
			path := OpenDir(t) + "/app"
			Must(t, os.WriteFile(path, c.file, 0o644))
			session := RunSaved(t, 0, "--", loader, path, fmt.Sprint(c.offsets[0]), path, fmt.Sprint(c.offsets[1]))
			for i, method := range []string{"alpha", "omega"} {
				view := "method/" + method
				wantMostly(t, session.Rows(view+"/images"), path+c.images[i])
				wantStacks(t, session.Read(view+"/stacks"), "^_start;.*;main;drive;entry;"+method+"(;|$)")
				if lines := session.Read(view + "/lines"); !strings.Contains(lines, "packed.c:7") {
					t.Errorf("want the line of %s:\n%s", method, lines)
				}
				if asm := readListing(t, session, view+"/asm"); !strings.Contains(asm.text, " ret") {
					t.Errorf("want the instructions of %s:\n%s", method, asm.text)
				}
			}
		})
	}
}

func TestALibraryWithNoTableInsideAZip(t *testing.T) {
	t.Parallel()
	library, err := os.ReadFile(buildC(t, "packed.c", "-DNAME=alpha", "-fno-asynchronous-unwind-tables", "-shared", "-nostdlib", "-Wl,-e,entry"))
	Must(t, err)
	archive, offsets := alignedZip(t, library)
	path := OpenDir(t) + "/app.zip"
	Must(t, os.WriteFile(path, archive, 0o644))
	session := RunSaved(t, 0, "--", buildC(t, "packed.c"), path, fmt.Sprint(offsets[0]))
	wantStacks(t, session.Read("method/alpha/stacks"), "^_start;.*;main;drive;entry;alpha(;|$)")
}

func TestADamagedZipCostsItsOwnNames(t *testing.T) {
	t.Parallel()
	loader, path := buildC(t, "packed.c"), OpenDir(t)+"/app.zip"
	archive, offsets := alignedZip(t, buildPacked(t, "alpha"))
	s := newStage(t, Setup{})
	Must(t, os.WriteFile(path, archive[:len(archive)-30], 0o644))
	methods := s.methodsOf("%s %s %d", loader, path, offsets[0])
	wantOnly(t, methods, "[unknown]", "alpha")
	wantAdvice(t, methods, "it is a damaged zip (zip: not a valid zip file); reinstall it")

	Must(t, os.WriteFile(path, archive, 0o644))
	wantOnly(t, s.methodsOf("%s %s %d", loader, path, offsets[0]), "alpha")
}
