package session

import (
	"io"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/refusal"
)

// encoder writes a body one small record at a time, whatever the size of the session. After an error it writes nothing.
type encoder struct {
	out     io.Writer
	err     error
	weight  int64
	payload []byte

	written lengths // of the counter's tables

	table   protowire.Number // of the block in progress
	entries int
	columns []column
}

type lengths struct{ texts, methods, functions, locations, nodes, stacks, processes, tasks, totals, history int }

// after yields the entries of a table from a position on, and moves that to the table's end.
func after[ID ~uint32, T any](table *store.Table[ID, T], position *int) iter.Seq[*T] {
	from := *position
	*position = table.Len()
	return func(yield func(*T) bool) {
		for id := from; id < table.Len() && yield(table.At(ID(id))); id++ {
		}
	}
}

type column struct {
	coding coding
	last   uint64
	bytes  []byte
}

func (e *encoder) session(s *Session) {
	for _, field := range s.Status {
		e.record(statusRecord, appendField(nil, field), 1)
	}
	names := make(map[string]bool)
	for _, c := range s.Counters {
		if nameProblem(c.Name) != "" || names[c.Name] {
			e.err = refusal.New(refusal.Invalid, "a counter cannot be saved under the name %q; delete that counter", c.Name)
			return
		}
		names[c.Name] = true
		if c.Samples == nil {
			c.Samples = &store.Snapshot{}
		}
		e.counter(&c)
		e.written = lengths{}
		e.tables(&c.Samples.Tables)
	}
}

// tables writes the entries that have not been written.
func (e *encoder) tables(t *store.Tables) {
	e.texts(&t.Texts)
	e.stacks(t)
	e.samples(t)
	e.endBlock()
}

func (e *encoder) counter(c *Counter) {
	b := appendText(nil, nameField, c.Name)
	b = appendText(b, eventField, c.Event)
	b = appendText(b, unitField, c.Unit)
	for _, field := range c.Status {
		b = appendText(b, statusField, appendField(nil, field))
	}
	b = appendNumber(b, countField, c.Count)
	for _, note := range c.Notes {
		b = appendText(b, noteField, note)
	}
	b = appendNumber(b, sinceField, protowire.EncodeZigZag(int64(c.Samples.Since)))
	b = appendNumber(b, endField, protowire.EncodeZigZag(int64(c.Samples.End)))
	b = appendNumber(b, wallOffsetField, protowire.EncodeZigZag(c.Samples.WallOffset))
	b = appendNumber(b, inlineField, protowire.EncodeBool(c.Samples.Inline))
	b = appendNumber(b, hasFunctionsField, protowire.EncodeBool(!c.Samples.NoFunctions))
	if runs := c.Samples.Runs; runs != nil {
		var times []byte
		for _, run := range runs {
			times = appendSigned(times, int64(run.From), int64(run.To))
		}
		b = appendText(b, runsField, times)
	}
	if coarse := c.Samples.Coarse; len(coarse) > 0 {
		var times []byte
		for _, period := range coarse {
			times = appendSigned(times, int64(period.From), int64(period.To), int64(period.Step))
		}
		b = appendText(b, coarseField, times)
	}
	e.weight += counterWeight
	e.record(counterRecord, b, len(c.Status)+len(c.Notes))
}

func (e *encoder) texts(texts *store.Texts) {
	const enough = 256 << 10
	for id := e.written.texts; id < texts.Len(); e.written.texts = id {
		first := id
		for e.payload = e.payload[:0]; id < texts.Len() && len(e.payload) < enough; id++ {
			e.payload = appendText(e.payload, textField, texts.At(store.TextID(id)))
		}
		e.record(textsRecord, e.payload, id-first)
	}
}

func (e *encoder) stacks(t *store.Tables) {
	for m := range after(&t.Methods, &e.written.methods) {
		e.entry(methodsRecord, uint64(m.Image), uint64(m.Name))
	}
	for f := range after(&t.Functions, &e.written.functions) {
		e.entry(functionsRecord, f.Offset, uint64(f.Signature), protowire.EncodeBool(f.WholeSignature), uint64(f.Symbol), unsigned(f.StartLine))
	}
	locations := after(&t.Locations, &e.written.locations)
	for l := range locations {
		for id := l.First; id <= l.Physical(); id++ {
			f := t.Frames.At(id)
			e.entry(framesRecord, uint64(f.Method), uint64(f.File), unsigned(f.Line), uint64(f.Function))
		}
	}
	for l := range locations {
		e.entry(locationsRecord, uint64(l.Frames), l.Address, uint64(l.BuildID), uint64(l.Hint), uint64(l.Tier), uint64(l.Detail), l.Digest)
	}
	for n := range after(&t.Nodes, &e.written.nodes) {
		parent := uint64(n.Parent) + roots
		if n.Parent.IsRoot() {
			parent = uint64(store.WholeRoot - n.Parent)
		}
		e.entry(nodesRecord, parent, uint64(n.Location))
	}
	for s := range after(&t.Stacks, &e.written.stacks) {
		e.entry(stacksRecord, uint64(s.Node))
	}
}

func (e *encoder) samples(t *store.Tables) {
	for p := range after(&t.Processes, &e.written.processes) {
		e.entry(processesRecord, uint64(p.Key), uint64(p.Start), uint64(p.End), p.Merged,
			unsigned(p.PID), unsigned(p.Parent), unsigned(p.NSPID),
			uint64(p.Name), uint64(p.Program), uint64(p.Cmdline), uint64(p.Hint),
			uint64(p.UID), protowire.EncodeBool(p.Private), uint64(p.Forgotten), uint64(p.ForgottenOwn))
	}
	for task := range after(&t.Tasks, &e.written.tasks) {
		values := [firstLabelColumn + label.Count]uint64{uint64(task.Process), unsigned(task.TID)}
		for l, id := range task.Labels {
			values[firstLabelColumn+l] = uint64(id)
		}
		e.entry(tasksRecord, values[:]...)
	}
	for row := range after(&t.Totals, &e.written.totals) {
		e.row(totalsRecord, row)
	}
	for row := range t.History.From(e.written.history) {
		e.row(historyRecord, row)
	}
	e.written.history = t.History.Len()
}

func (e *encoder) row(table protowire.Number, r *store.Row) {
	e.entry(table, uint64(r.Time), uint64(r.Task), uint64(r.Stack), uint64(r.CPU()+1), r.Count(), r.Value, protowire.EncodeBool(r.Truncated()))
}

func unsigned(n int32) uint64 { return uint64(uint32(n)) }

func (e *encoder) entry(table protowire.Number, values ...uint64) {
	if e.err != nil {
		return
	}
	if table != e.table || e.entries == maxBlockLen {
		e.endBlock()
	}
	if table != e.table {
		e.table, e.columns = table, nil
		for _, coding := range columns(table) {
			e.columns = append(e.columns, column{coding: coding})
		}
	}
	for i, value := range values {
		c := &e.columns[i]
		if c.coding == delta {
			value, c.last = protowire.EncodeZigZag(int64(value-c.last)), value
		}
		c.bytes = protowire.AppendVarint(c.bytes, value)
	}
	e.entries++
}

func (e *encoder) endBlock() {
	if e.entries == 0 {
		return
	}
	e.payload = appendNumber(e.payload[:0], lenField, uint64(e.entries))
	for i := range e.columns {
		c := &e.columns[i]
		e.payload = appendText(e.payload, firstColumnField+protowire.Number(i), c.bytes)
		c.last, c.bytes = 0, c.bytes[:0]
	}
	e.record(e.table, e.payload, e.entries)
	e.entries = 0
}

func (e *encoder) record(number protowire.Number, payload []byte, entries int) {
	if e.err != nil {
		return
	}
	if e.weight += int64(len(payload)) + int64(1+entries)*entryWeight; e.weight > maxWeight || len(payload) > maxRecordBytes {
		e.err = refusal.New(refusal.TooLarge, "it is more than a session can hold; set a lower memory= or delete a counter")
		return
	}
	head := protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.BytesType), uint64(len(payload)))
	if _, e.err = e.out.Write(head); e.err == nil {
		_, e.err = e.out.Write(payload)
	}
}

func appendField(b []byte, f Field) []byte {
	return appendText(appendText(b, keyField, f.Key), valueField, f.Value)
}

func appendText[Text string | []byte](b []byte, number protowire.Number, text Text) []byte {
	return append(protowire.AppendVarint(protowire.AppendTag(b, number, protowire.BytesType), uint64(len(text))), text...)
}

func appendSigned(b []byte, values ...int64) []byte {
	for _, value := range values {
		b = protowire.AppendVarint(b, protowire.EncodeZigZag(value))
	}
	return b
}

func appendNumber(b []byte, number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, number, protowire.VarintType), value)
}
