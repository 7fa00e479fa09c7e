package session

import (
	"hash"
	"hash/crc32"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/proffs/proffs/collector/internal/label"
)

// The envelope: magic, version, zstd frames, the file's length, and a checksum of all that precedes it.
const (
	magic        = "\x89proffs\n"
	version      = 1
	headerBytes  = len(magic) + 4
	trailerBytes = 8 + crc32.Size

	suffix       = ".proffs"
	maxNameBytes = 255 - len(suffix)
)

func newChecksum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

// Limits of the format.
const (
	maxFileBytes   = 4 << 30
	maxWindowBytes = 8 << 20
	maxRecordBytes = 4 << 20
	maxBlockLen    = 4096
)

// A file's weight is an estimate of the memory that it takes once read. It is limited by the file's length, so that a
// small file cannot exhaust a reader.
const (
	entryWeight   = 32
	counterWeight = 64 << 10
	freeWeight    = 32 << 20
	weightPerByte = 256
	maxWeight     = 8 << 30
)

// The records, which are the fields of the body.
const (
	statusRecord protowire.Number = iota + 1
	counterRecord
	textsRecord
	methodsRecord
	framesRecord
	locationsRecord
	nodesRecord
	stacksRecord
	processesRecord
	tasksRecord
	totalsRecord
	historyRecord
	functionsRecord
)

// The fields of a status line.
const (
	keyField protowire.Number = iota + 1
	valueField
)

// The fields of a counter.
const (
	nameField protowire.Number = iota + 1
	eventField
	unitField
	statusField
	countField
	noteField
	sinceField
	endField
	wallOffsetField
	inlineField
	hasFunctionsField
	runsField
	coarseField
)

// The fields of a block of a table: its number of entries, and then one field for each column. Texts have one field.
const (
	lenField protowire.Number = iota + 1
	firstColumnField

	textField protowire.Number = 1
)

// coding is how a column's values are written.
type coding bool

const (
	plain coding = false
	delta coding = true
)

// columns returns the codings of a table's columns, or nil if the record is not a block of a table.
func columns(record protowire.Number) []coding {
	switch record {
	case methodsRecord: // image, name
		return []coding{plain, delta}
	case functionsRecord: // offset, signature, whole signature, symbol, start line
		return []coding{delta, plain, plain, plain, plain}
	case framesRecord: // method, file, line, function
		return []coding{delta, plain, plain, delta}
	case locationsRecord: // frames, address, build id, hint, tier, detail, digest
		return []coding{plain, delta, plain, plain, plain, plain, delta}
	case nodesRecord: // parent, location
		return []coding{delta, plain}
	case stacksRecord: // node
		return []coding{delta}
	case processesRecord: // birth, start, end, merged, pid, parent, ns pid, name, program, cmdline, hint, uid, private, forgotten, forgotten own
		return []coding{delta, delta, delta, plain, delta, delta, delta, plain, plain, delta, plain, plain, plain, plain, plain}
	case tasksRecord: // process, tid, and one for each label
		return append([]coding{delta, delta}, slices.Repeat([]coding{plain}, label.Count)...)
	case totalsRecord, historyRecord: // time, task, stack, cpu, count, value, truncated
		return []coding{delta, plain, plain, plain, plain, plain, plain}
	}
	return nil
}

// locationDigestColumn is the one column of the locations that older files lack.
const locationDigestColumn = 6

// roots is the number of values of a node's parent that name a root: whole, truncated and other, in that order.
const roots = 3

// frameFunctionColumn is the one column of the frames that older files lack.
const frameFunctionColumn = 3

// A task's labels are its last columns, in the order of package label. Every file has the thread's name and the cgroup.
// A later label's column is skipped by older readers, and is absent from older files.
const (
	firstLabelColumn = 2
	requiredLabels   = 2
)
