package session

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/proffs/proffs/collector/internal/store"
)

var errTooHeavy = errors.New("it expands to more than a file of its length may")

// decoder reads a body. It keeps only its first error, and what it has built is then dropped.
type decoder struct {
	session   Session
	names     map[string]bool // of the counters
	allowance int64           // the weight that is still allowed
	err       error

	take  func(bytes int) error // may be nil
	taken int                   // for the latest counter

	counterState
}

func newDecoder(weight int64) *decoder {
	return &decoder{allowance: weight, names: make(map[string]bool)}
}

func (d *decoder) decode(body io.Reader) (*Session, error) {
	in := bufio.NewReader(body)
	var payload []byte
	for d.err == nil {
		tag, err := binary.ReadUvarint(in)
		if errors.Is(err, io.EOF) {
			d.endCounter()
			return &d.session, nil
		} else if err != nil {
			return nil, err
		}
		length, err := binary.ReadUvarint(in)
		if err != nil {
			return nil, err
		}
		number, kind := protowire.DecodeTag(tag)
		if !number.IsValid() || kind != protowire.BytesType || length > maxRecordBytes {
			return nil, errors.New("a record has an impossible tag or length")
		}
		payload = slices.Grow(payload[:0], int(length))[:length]
		if _, err := io.ReadFull(in, payload); err != nil {
			return nil, err
		}
		d.weigh(len(payload) + entryWeight)
		d.record(number, payload)
		d.takeMemory()
	}
	return nil, d.err
}

func (d *decoder) takeMemory() {
	if d.take == nil || d.tables == nil || d.err != nil {
		return
	}
	if bytes := d.tables.Bytes(); bytes > d.taken {
		d.err, d.taken = d.take(bytes-d.taken), bytes
	}
}

func (d *decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf(format, args...)
	}
}

func (d *decoder) weigh(weight int) {
	if d.allowance -= int64(weight); d.allowance < 0 {
		d.fail("%w", errTooHeavy)
	}
}

func (d *decoder) record(number protowire.Number, payload []byte) {
	switch {
	case number == statusRecord:
		d.session.Status = append(d.session.Status, d.statusLine(payload))
	case number == counterRecord:
		d.counter(payload)
	case number > functionsRecord: // from a later release
	case d.tables == nil:
		d.fail("a table precedes the first counter")
	case number == textsRecord:
		d.texts(payload)
	default:
		d.block(number, payload)
	}
}

// field is one field of a message: a number or bytes, by its wire type.
type field struct {
	number protowire.Number
	kind   protowire.Type
	value  uint64
	bytes  []byte
}

func (d *decoder) fields(message []byte) func(yield func(field) bool) {
	return func(yield func(field) bool) {
		for rest := message; len(rest) > 0 && d.err == nil; {
			number, kind, n := protowire.ConsumeTag(rest)
			f := field{number: number, kind: kind}
			if n >= 0 {
				switch rest = rest[n:]; kind {
				case protowire.VarintType:
					f.value, n = protowire.ConsumeVarint(rest)
				case protowire.BytesType:
					f.bytes, n = protowire.ConsumeBytes(rest)
				default:
					n = protowire.ConsumeFieldValue(number, kind, rest)
				}
			}
			if n < 0 {
				d.fail("a record is malformed: %w", protowire.ParseError(n))
				return
			}
			if rest = rest[n:]; !yield(f) {
				return
			}
		}
	}
}

func (d *decoder) bytes(f field) []byte {
	if f.kind != protowire.BytesType {
		d.fail("field %d is not bytes", f.number)
	}
	return f.bytes
}

func (d *decoder) number(f field) uint64 {
	if f.kind != protowire.VarintType {
		d.fail("field %d is not a number", f.number)
	}
	return f.value
}

// times reads a packed field of groups of n.
func (d *decoder) times(f field, n int) iter.Seq[[]store.Time] {
	var all []store.Time
	for rest := d.bytes(f); len(rest) > 0 && d.err == nil; {
		value, length := protowire.ConsumeVarint(rest)
		if d.weigh(entryWeight / 2); length < 0 {
			d.fail("field %d is malformed", f.number)
			break
		}
		all, rest = append(all, store.Time(protowire.DecodeZigZag(value))), rest[length:]
	}
	if len(all)%n != 0 {
		d.fail("field %d ends within a period", f.number)
		all = nil
	}
	return slices.Chunk(all, n)
}

func (d *decoder) statusLine(message []byte) (line Field) {
	d.weigh(entryWeight)
	for f := range d.fields(message) {
		switch f.number {
		case keyField:
			line.Key = string(d.bytes(f))
		case valueField:
			line.Value = string(d.bytes(f))
		}
	}
	return line
}

func (d *decoder) counter(message []byte) {
	d.endCounter()
	d.weigh(counterWeight)
	c := Counter{Samples: &store.Snapshot{Moment: store.Moment{NoFunctions: true}}}
	for f := range d.fields(message) {
		switch f.number {
		case nameField:
			c.Name = string(d.bytes(f))
		case eventField:
			c.Event = string(d.bytes(f))
		case unitField:
			c.Unit = string(d.bytes(f))
		case statusField:
			c.Status = append(c.Status, d.statusLine(d.bytes(f)))
		case countField:
			c.Count = d.number(f)
		case noteField:
			d.weigh(entryWeight)
			c.Notes = append(c.Notes, string(d.bytes(f)))
		case sinceField:
			c.Samples.Since = store.Time(protowire.DecodeZigZag(d.number(f)))
		case endField:
			c.Samples.End = store.Time(protowire.DecodeZigZag(d.number(f)))
		case wallOffsetField:
			c.Samples.WallOffset = protowire.DecodeZigZag(d.number(f))
		case inlineField:
			c.Samples.Inline = protowire.DecodeBool(d.number(f))
		case hasFunctionsField:
			c.Samples.NoFunctions = !protowire.DecodeBool(d.number(f))
		case runsField:
			c.Samples.Runs = []store.Period{}
			for t := range d.times(f, 2) {
				c.Samples.Runs = append(c.Samples.Runs, store.Period{From: t[0], To: t[1]})
			}
		case coarseField:
			for t := range d.times(f, 3) {
				c.Samples.Coarse = append(c.Samples.Coarse, store.CoarsePeriod{Period: store.Period{From: t[0], To: t[1]}, Step: time.Duration(t[2])})
			}
		}
	}
	if problem := nameProblem(c.Name); problem != "" {
		d.fail("a counter's name is not valid: %s", problem)
	} else if d.names[c.Name] {
		d.fail("two counters are named %q", c.Name)
	}
	d.names[c.Name] = true
	d.session.Counters = append(d.session.Counters, c)
	d.counterState, d.taken = counterState{tables: &c.Samples.Tables}, 0
}

func (d *decoder) texts(message []byte) {
	for f := range d.fields(message) {
		if f.number != textField {
			continue
		}
		if d.weigh(entryWeight); len(d.bytes(f)) > store.MaxTextBytes {
			d.fail("a text is too long")
		}
		d.tables.Texts.Append(string(f.bytes))
	}
}

func (d *decoder) block(table protowire.Number, message []byte) {
	codings := columns(table)
	packed, values := make([][]byte, len(codings)), make([]uint64, len(codings))
	var entries uint64
	for f := range d.fields(message) {
		if i := int(f.number - firstColumnField); f.number == lenField {
			entries = d.below(d.number(f), maxBlockLen+1, "block length")
		} else if i < len(packed) {
			packed[i] = d.bytes(f)
		}
	}
	if table == locationsRecord && packed[locationDigestColumn] == nil {
		packed = packed[:locationDigestColumn] // its value stays 0
	}
	for table == tasksRecord && len(packed) > firstLabelColumn+requiredLabels && packed[len(packed)-1] == nil {
		packed, values = packed[:len(packed)-1], values[:len(values)-1] // a label that is newer than the file
	}
	if table == framesRecord && packed[frameFunctionColumn] == nil {
		packed = packed[:frameFunctionColumn] // its value stays 0, which is store.NoFunction
	}
	d.weigh(int(entries) * entryWeight)
	for ; entries > 0 && d.err == nil; entries-- {
		for i, column := range packed {
			value, n := protowire.ConsumeVarint(column)
			if n < 0 {
				d.fail("a column is shorter than its block")
				return
			}
			if codings[i] == delta {
				value = values[i] + uint64(protowire.DecodeZigZag(value))
			}
			packed[i], values[i] = column[n:], value
		}
		d.entry(table, values)
	}
	if slices.ContainsFunc(packed, func(column []byte) bool { return len(column) > 0 }) {
		d.fail("a column is longer than its block")
	}
}
