package file

import (
	"bytes"
	"encoding/json"
	"io"

	"github.com/proffs/proffs/collector/internal/merge"
	"github.com/proffs/proffs/collector/internal/session"
	"github.com/proffs/proffs/collector/internal/store"
)

// JournalWriter encodes a journal: a head with no progress, and a block for each round. A round is a line of JSON with its
// progress, and the entries that it adds to the tables.
type JournalWriter struct{ tables session.TableWriter }

// NewJournal returns a writer, and the start of its file, with all the samples so far.
func NewJournal(h Head, tables *store.Tables) (*JournalWriter, []byte, error) {
	w, progress := new(JournalWriter), h.Progress
	h.Progress = Progress{}
	start, err := encodeHead(&h)
	if err != nil {
		return nil, nil, err
	}
	round, err := w.Round(progress, tables)
	return w, append(start, round...), err
}

// Round returns the bytes to append for some progress, and what the tables have gained since the last call.
func (w *JournalWriter) Round(p Progress, tables *store.Tables) ([]byte, error) {
	var content bytes.Buffer
	if err := json.NewEncoder(&content).Encode(p); err != nil {
		return nil, err
	}
	err := w.tables.Write(&content, tables)
	return appendBlock(nil, content.Bytes()), err
}

// decodeRounds stops at the first block that is not whole, as a crash may leave the last.
func decodeRounds(h *Head, b []byte) (*store.Tables, error) {
	var records []io.Reader
	size := len(b)
	for content, rest, ok := cutBlock(b); ok; content, rest, ok = cutBlock(rest) {
		line, tables, _ := bytes.Cut(content, []byte("\n"))
		var p Progress
		if json.Unmarshal(line, &p) != nil {
			return nil, damaged("a round cannot be read")
		}
		h.Runs = append(h.Runs, p.Runs...)
		h.Cover(p.Period)
		h.Count, h.Lost = h.Count+p.Count, h.Lost+p.Lost
		records = append(records, bytes.NewReader(tables))
	}
	h.Runs = JoinRuns(h.Runs)
	tables, err := readTables(io.MultiReader(records...), 8*size)
	if err == nil {
		h.SampleBytes = merge.Size(tables)
	}
	return tables, err
}
