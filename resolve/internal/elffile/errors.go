package elffile

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/resolve/internal/spill"
)

// These errors become notes, after "PATH gives no names: ". Each gives advice only if that can work.
var (
	errGone    = errors.New("it was deleted or replaced, and no process that had it mapped could give it to us")
	errChanged = errors.New("it was rewritten while it was being read")
)

func deniedError(euid int) error {
	if euid != 0 {
		return errors.New("permission to read it was denied; run proffs as root")
	}
	return errors.New("permission to read it was denied even to root, as on another user's FUSE mount; run a copy from a local disk")
}

// FormatError is a file that cannot be parsed, however often that is tried.
type FormatError struct{ error }

func corrupt(cause error) error {
	return &FormatError{fmt.Errorf("%w; reinstall it, and start the program again", cause)}
}

// whyNotELF tells a damaged ELF file from a sound file of another kind.
func whyNotELF(file io.ReaderAt, cause error) error {
	var head [8]byte
	n, _ := file.ReadAt(head[:], 0) // a short file has a short head
	kind := "it is not an ELF file"
	switch head := string(head[:n]); {
	case strings.HasPrefix(head, elf.ELFMAG):
		return corrupt(fmt.Errorf("it is not a whole ELF file (%w)", cause))
	case strings.HasPrefix(head, "MZ"):
		kind = "it is a PE file"
	case strings.HasPrefix(head, "PK\x03\x04"), head == "!<arch>\n":
		kind = "it is an archive with no ELF file where it is mapped"
	}
	return &FormatError{errors.New(kind + ", and proffs reads names only from ELF")}
}

// IsTransient reports whether a failure to read a file says nothing of the file, so that a retry may succeed.
func IsTransient(err error) bool {
	return foreign.Passing(err) || errors.Is(err, errChanged) || errors.Is(err, spill.ErrNoRoom)
}
