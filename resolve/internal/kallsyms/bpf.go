package kallsyms

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// progInfo is struct bpf_prog_info, up to the fields that are used.
type progInfo struct {
	_                       [104]byte
	addressCount, sizeCount uint32  // nr_jited_ksyms, nr_jited_func_lens
	addresses               *uint64 // jited_ksyms
	sizes                   *uint32 // jited_func_lens
}

// bpfSizes asks the kernel for the size of each loaded BPF function, by address.
// Without CAP_SYS_ADMIN it finds none.
func bpfSizes() map[uint64]uint64 {
	sizes := map[uint64]uint64{}
	for id := uint32(0); ; {
		next := struct{ id, nextID, flags uint32 }{id: id}
		if _, ok := bpf(unix.BPF_PROG_GET_NEXT_ID, &next); !ok {
			return sizes
		}
		id = next.nextID
		// The program may have gone since.
		if fd, ok := bpf(unix.BPF_PROG_GET_FD_BY_ID, &struct{ id, _, _ uint32 }{id: id}); ok {
			addProgramSizes(sizes, fd)
			unix.Close(fd)
		}
	}
}

func addProgramSizes(byAddress map[uint64]uint64, fd int) {
	const maxFunctions = 257 // BPF_MAX_SUBPROGS and the exception callback
	var addresses [maxFunctions]uint64
	var sizes [maxFunctions]uint32
	info := progInfo{addressCount: maxFunctions, sizeCount: maxFunctions, addresses: &addresses[0], sizes: &sizes[0]}
	request := struct {
		fd, size uint32
		info     *progInfo
	}{uint32(fd), uint32(unsafe.Sizeof(info)), &info}
	if _, ok := bpf(unix.BPF_OBJ_GET_INFO_BY_FD, &request); ok {
		for i := range min(info.addressCount, info.sizeCount, maxFunctions) {
			byAddress[addresses[i]] = uint64(sizes[i])
		}
	}
}

// bpf calls bpf(2) with the member of union bpf_attr that the command takes.
func bpf[Attr any](command uintptr, attr *Attr) (int, bool) {
	result, _, errno := unix.Syscall(unix.SYS_BPF, command, uintptr(unsafe.Pointer(attr)), unsafe.Sizeof(*attr))
	return int(result), errno == 0
}
