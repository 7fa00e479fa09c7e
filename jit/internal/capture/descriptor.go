package capture

import (
	"errors"
	"path"
	"regexp"

	"github.com/proffs/proffs/jit/internal/a64"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/remote"
)

var libcName = regexp.MustCompile(`^(libc[.-]|ld-musl-)`)

var libc = Exporter{
	Detect: func(m code.Mapping) bool { return libcName.MatchString(path.Base(m.Path)) },
	Symbol: "pthread_self", Command: "program's C library", Product: "glibc or musl",
}

// ThreadPointerOffset returns how far a thread's pointer is above its pthread_t. On x86-64 they are the same. On arm64
// the thread's descriptor lies between them, and pthread_self subtracts its size.
func ThreadPointerOffset(memory *remote.Memory, maps []code.Mapping) (uint64, error) {
	if code.Host != code.ARM64 {
		return 0, nil
	}
	_, exports, err := libc.Find(memory, maps)
	if err != nil {
		return 0, err
	}
	var text [8 * a64.Size]byte
	if err := memory.Read(remote.Span{Address: exports.Lookup(libc.Symbol).Address, Into: text[:]}); err != nil {
		return 0, err
	}
	for at := 0; at < len(text); at += a64.Size {
		if inst := a64.Decode(text[at:]); inst.Op == a64.Add && inst.To == 0 && inst.Imm < 0 {
			return uint64(-inst.Imm), nil
		}
	}
	return 0, errors.New("this C library's pthread_self is not that of glibc or musl")
}
