package control

import (
	"bytes"
	"sync"

	"github.com/proffs/proffs/collector/refusal"
)

const maxLineBytes = 64 << 10

// File is one open ctl file. It gathers writes into lines, however they are cut. After a failure it runs nothing
// more, since shells go on writing: `save` then `reset` must not lose the samples.
type File struct {
	run    func(line string) error
	failed func(line string, err error)

	mu      sync.Mutex
	partial []byte
	err     error
}

// NewFile returns a file that passes each line to run, and its first failure to failed.
func NewFile(run func(line string) error, failed func(line string, err error)) *File {
	return &File{run: run, failed: failed}
}

// Write runs each line that p completes. CR ends a line as LF does.
func (f *File) Write(p []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for f.err == nil && len(p) > 0 {
		end := bytes.IndexAny(p, "\r\n")
		piece := p
		if end >= 0 {
			piece = p[:end]
		}
		f.partial = append(f.partial, piece...)
		if len(f.partial) > maxLineBytes {
			f.fail(string(f.partial), refusal.New(refusal.TooLarge, "the line is over 64 KiB; write one command a line"))
		} else if end >= 0 {
			f.runLine()
		}
		p = p[min(len(piece)+1, len(p)):]
	}
	return f.err
}

// Pending reports whether a line is waiting for its newline.
func (f *File) Pending() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.partial) > 0
}

// Finish runs a last line that has no newline. It does not repeat a failure that Write has returned.
func (f *File) Finish() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.partial) == 0 {
		return nil
	}
	f.runLine()
	return f.err
}

func (f *File) runLine() {
	line := string(f.partial)
	f.partial = nil
	// If the command panics, this stays, and stops the lines after it.
	f.err = refusal.New(refusal.Failed, "an earlier command hit a fault in proffs; see the file log")
	if err := f.run(line); err != nil {
		f.fail(line, err)
		return
	}
	f.err = nil
}

func (f *File) fail(line string, err error) {
	f.partial, f.err = nil, err
	f.failed(line, err)
}
