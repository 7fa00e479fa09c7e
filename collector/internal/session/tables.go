package session

import (
	"io"

	"github.com/proffs/proffs/collector/internal/store"
)

// TableWriter writes the tables of one counter as the records of a session's body, for files of other kinds. The zero value is
// ready.
type TableWriter struct{ encoder }

// Write writes what has been appended to the tables since the last call.
func (w *TableWriter) Write(out io.Writer, t *store.Tables) error {
	w.out = out
	w.tables(t)
	return w.err
}

// ReadTables reads what a TableWriter has written. It fails if the tables would take much more than so many bytes of memory.
func ReadTables(records io.Reader, bytes int64) (*store.Tables, error) {
	d := newDecoder(min(freeWeight+8*bytes, maxWeight))
	tables := new(store.Tables)
	d.tables = tables
	_, err := d.decode(records)
	return tables, err
}
