package aot

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// Fault is why a file was refused.
type Fault uint8

// The faults.
const (
	NotMap     Fault = iota + 1 // something else, such as the cache itself
	Incomplete                  // empty, cut, damaged, or logged with too little detail
	TooLarge                    // past Options.MaxBytes
)

// Error is a refusal of a file's content. Its text names the file, the cause and the next step.
type Error struct {
	Fault Fault
	text  string

	// Either may mean that the file is one part of a rotated log.
	lacksStart, lacksEnd bool
}

func (e *Error) Error() string { return e.text }

const howTo = "to make a map, add " + logFlag + " to the java command that has -XX:AOTMode=record or -XX:AOTMode=create"

// refuse makes the error "PATH WHAT; to make a map, ...".
func refuse(fault Fault, path, format string, args ...any) *Error {
	return &Error{Fault: fault, text: path + " " + fmt.Sprintf(format, args...) + "; " + howTo}
}

// The first word of HotSpot's binary files.
const (
	cacheMagic         = 0xf00baba2
	dynamicCacheMagic  = 0xf00baba8
	configurationMagic = 0xcafea07c
)

// sniff refuses a file whose first bytes show that it is not a log.
func sniff(path string, start []byte) error {
	var magic uint32
	if len(start) >= 4 {
		magic = binary.LittleEndian.Uint32(start)
	}
	begins := func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) }
	switch {
	case len(start) == 0:
		return refuse(Incomplete, path, "is empty, as when java writes no cache or is older than JDK 25")
	case magic == cacheMagic, magic == dynamicCacheMagic:
		return refuse(NotMap, path, "is the binary AOT cache, not its map")
	case magic == configurationMagic:
		return refuse(NotMap, path, "is the binary AOT configuration of a training run, not its map")
	case begins("\x1f\x8b"), begins("\x28\xb5\x2f\xfd"), begins("\xfd7zXZ"), begins("BZh"):
		return &Error{Fault: NotMap, text: path + " is compressed; unpack the map first"}
	case begins("\xff\xfe"), begins("\xfe\xff"):
		return &Error{Fault: NotMap, text: path + " is UTF-16 text; convert the map with iconv -f UTF-16 -t UTF-8"}
	case bytes.IndexByte(start, 0) >= 0:
		return refuse(NotMap, path, "is a binary file, not an AOT map")
	}
	return nil
}
