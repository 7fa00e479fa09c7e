package procmaps

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit"
)

// Range is addresses, without End.
type Range struct{ Start, End uint64 }

// ScanRanges is Scan for the mappings that overlap some ranges, however many others there are. It may visit one twice.
// Before Linux 6.11 it has to visit all.
func ScanRanges(pid jit.PID, ranges []Range, visit func(Region)) error {
	file, err := open(pid)
	if err != nil {
		return err
	}
	defer file.Close()
	path := new([unix.PathMax]byte)
	for _, r := range ranges {
		for at := r.Start; at < r.End; {
			region, err := regionFrom(file, at, path)
			if errors.Is(err, unix.ENOENT) || err == nil && region.Start >= r.End {
				break
			} else if err != nil {
				return parseMappings(file, visit)
			}
			visit(region)
			at = region.End
		}
	}
	return nil
}

// query is struct procmap_query of linux/fs.h, on a 64-bit machine.
type query struct {
	size, queryFlags, address                  uint64
	start, end, flags, pageSize, offset, inode uint64
	major, minor, pathSize, buildIDSize        uint32
	path                                       *[unix.PathMax]byte
	buildID                                    uint64
}

// regionFrom returns the mapping that holds an address, or else the next. path is its buffer.
func regionFrom(maps *os.File, address uint64, path *[unix.PathMax]byte) (Region, error) {
	const procmapQuery, writable, executable, coveringOrNext = 0xc0686611, 0x02, 0x04, 0x10
	q := query{size: uint64(unsafe.Sizeof(query{})), queryFlags: coveringOrNext, address: address, pathSize: unix.PathMax, path: path}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, maps.Fd(), procmapQuery, uintptr(unsafe.Pointer(&q))); errno != 0 {
		return Region{}, errno
	}
	m := Mapping{
		Start: q.start, End: q.end, Offset: q.offset, Device: unix.Mkdev(q.major, q.minor), Inode: q.inode,
		Path: unix.ByteSliceToString(path[:q.pathSize]),
	}
	return Region{m, q.flags&writable != 0, q.flags&executable != 0}, nil
}
