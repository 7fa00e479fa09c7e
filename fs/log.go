package fs

import (
	"bytes"
	"sync"
)

const logBytes = 64 << 10

// Log keeps the newest 64 KiB of lines written to it. The zero value is ready, and safe for concurrent use.
type Log struct {
	mu   sync.Mutex // guards the fields below
	text []byte
}

// Write adds p to the log. It never fails.
func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	if excess := len(l.text) - logBytes; excess > 0 {
		// Drop whole lines, unless that would leave nothing.
		if end := bytes.IndexByte(l.text[excess-1:len(l.text)-1], '\n'); end >= 0 {
			excess += end
		}
		l.text = l.text[excess:]
	}
	return len(p), nil
}

func (l *Log) recent() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	return bytes.Clone(l.text)
}
