package v8

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/jit/internal/remote"
)

const (
	majorSymbol    = "_ZN2v88internal7Version6major_E"
	minorSymbol    = "_ZN2v88internal7Version6minor_E"
	metadataSymbol = "_ZN4node11per_process8metadataE"
)

// node is the file that has V8, as one process has loaded it.
type node struct {
	capture.Found
	mapping       code.Mapping
	layout        *layout
	bytecodeSizes uint64 // the address of that table; 0 if it is not exported
}

// findNode tries each file that is named like Node, since a node may only load the libnode that has it.
func findNode(memory *remote.Memory, maps []code.Mapping) (node, error) {
	var failure error
	for _, m := range maps {
		if !(Runtime{}).Detect(m) {
			continue
		}
		exports, err := elfsym.ExportsOf(memory, m)
		if err == nil && exports.Lookup(majorSymbol).Address != 0 {
			return probeExports(memory, exports, m)
		} else if err == nil {
			err = exports.Err()
		}
		failure = cmp.Or(failure, err)
	}
	return node{}, cmp.Or(failure, errors.New("this node does not export V8's version, so it is a patched build or is linked with -static"))
}

func probeExports(memory *remote.Memory, exports *elfsym.Exports, m code.Mapping) (node, error) {
	var readErr error
	integer := func(symbol string) (int32, bool) {
		var raw [4]byte
		address := exports.Lookup(symbol).Address
		if address != 0 {
			readErr = cmp.Or(readErr, memory.Read(remote.Span{Address: address, Into: raw[:]}))
		}
		return int32(binary.LittleEndian.Uint32(raw[:])), address != 0
	}
	n := node{mapping: m, bytecodeSizes: exports.Lookup(sizesSymbol).Address}
	var err error
	if n.Version, err = nodeVersion(memory, exports); err != nil {
		return node{}, err
	}
	release, _, _ := strings.Cut(n.Version, ".")
	n.Runtime = "node " + release

	var v version
	v[0], _ = integer(majorSymbol)
	v[1], _ = integer(minorSymbol)
	l, known := fixedLayout(v)
	mismatch := l.complete(func(name string) (int32, bool) { return integer("v8dbg_" + name) })
	switch err := cmp.Or(readErr, exports.Err()); {
	case err != nil:
		return node{}, err
	case !known:
		return node{}, &capture.UnsupportedError{Found: n.Found, Reason: fmt.Sprintf(
			"proffs reads the functions of %s, and this is %s with V8 %d.%d", supported, n.Version, v[0], v[1])}
	case mismatch != nil:
		return node{}, &capture.UnsupportedError{Found: n.Found, Reason: "proffs cannot read this node's functions: " + mismatch.Error()}
	}
	n.layout = &l
	n.Config, err = binary.Append(nil, binary.LittleEndian, l.config)
	return n, err
}

var versionText = regexp.MustCompile(`^\d{1,3}\.\d{1,3}\.\d{1,3}(-[\w.]+)?$`)

// nodeVersion reads the std::string with which process.versions begins. It is empty until Node's constructors have run.
func nodeVersion(memory *remote.Memory, exports *elfsym.Exports) (string, error) {
	metadata := exports.Lookup(metadataSymbol).Address
	if metadata == 0 {
		return "", cmp.Or(exports.Err(), errors.New("this node does not export its version, so it is a patched build"))
	}
	characters, err := memory.Word(metadata)
	if err != nil {
		return "", err
	}
	if text, _ := memory.String(characters); versionText.MatchString(text) {
		return text, nil
	}
	return "", errors.New("this node's version cannot be read, so it is a patched build or is built with another C++ library")
}
