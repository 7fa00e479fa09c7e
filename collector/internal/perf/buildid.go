package perf

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// buildIDFlagLeaks reports whether asking for build ids may harm other profilers.
//
// Many kernels set the flag that announces a build id on the one header that they use for all events, and never clear
// it. An event that did not ask then gets a device and an inode flagged as a build id, on which perf can crash.
// Distributions mend this at any version, so only a trial tells.
func buildIDFlagLeaks() bool {
	flagged, err := tryBuildID()
	return err != nil || flagged != 1
}

// tryBuildID maps a file while three events watch, of which the middle one asks for its build id. It returns how many
// records claim to have that.
func tryBuildID() (flagged int, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const anyCPU = -1
	ring, err := newRing(unix.Gettid(), anyCPU, os.Getpagesize(), 0)
	if err != nil {
		return 0, err
	}
	events := &Events{rings: []*Ring{ring}}
	defer events.Close()
	for _, asks := range []bool{false, true, false} {
		attr := trackerAttr(Target{}, Features{buildIDs: asks})
		if err := events.openOne(&attr, unix.Gettid(), anyCPU, 0, "", ring); err != nil {
			return 0, err
		}
	}
	events.Enable()
	if err := mapFileWithBuildID(); err != nil {
		return 0, err
	}
	for r := ring.Poll(); r != nil; r = ring.Next() {
		if r.Type() == unix.PERF_RECORD_MMAP2 && r.misc()&unix.PERF_RECORD_MISC_MMAP_BUILD_ID != 0 {
			flagged++
		}
	}
	return flagged, nil
}

// mapFileWithBuildID makes the smallest such file, since our own program may have been linked without one.
func mapFileWithBuildID() error {
	type note struct {
		NameSize, IDSize, Type uint32
		Name                   [4]byte
		ID                     [20]byte
	}
	const headerSize, progSize, gnuBuildID = 64, 56, 3
	contents := struct {
		elf.Header64
		elf.Prog64
		note
	}{
		elf.Header64{
			Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64)},
			Type:  uint16(elf.ET_DYN), Phoff: headerSize, Phentsize: progSize, Phnum: 1,
		},
		elf.Prog64{Type: uint32(elf.PT_NOTE), Off: headerSize + progSize, Filesz: 64},
		note{4, 20, gnuBuildID, [4]byte{'G', 'N', 'U'}, [20]byte{1}},
	}
	fd, err := unix.MemfdCreate("proffs", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), "proffs")
	defer file.Close()
	if err := binary.Write(file, binary.NativeEndian, contents); err != nil {
		return err
	}
	mapped, err := unix.Mmap(fd, 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE)
	if err != nil {
		return err
	}
	return unix.Munmap(mapped)
}
