package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/fs/internal/background"
)

const maxLineBytes = 64 << 10

// ErrInterrupted is the failure of a write whose writer stopped waiting.
var ErrInterrupted = errors.New("the writer was interrupted")

// File is one open ctl file. It gathers writes into lines, however they are cut. After a failure it runs nothing
// more, since shells go on writing: `save` then `reset` must not lose the samples.
//
// A canceled context is such a failure. A command that has not begun by then never runs; one that has runs to its end.
type File struct {
	parse  func(line string) (Command, error)
	failed func(line string, err error)
	log    *slog.Logger

	pending atomic.Bool // partial is not empty; readable while a write holds mu

	mu      sync.Mutex // guards the fields below
	partial []byte
	err     error
}

// NewFile returns a file that runs what parse makes of each line. It passes its first failure to failed, and later the
// outcome of a command that outlived its writer. Panics go to log.
func NewFile(parse func(line string) (Command, error), failed func(line string, err error), log *slog.Logger) *File {
	return &File{parse: parse, failed: failed, log: log}
}

// Write runs each line that p completes. CR ends a line as LF does.
func (f *File) Write(ctx context.Context, p []byte) error {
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
			f.fail(f.takeLine(), refusal.New(refusal.TooLarge, "the line is over 64 KiB; write one command a line"))
		} else if end >= 0 {
			f.run(ctx, f.takeLine())
		}
		p = p[min(len(piece)+1, len(p)):]
	}
	f.pending.Store(len(f.partial) > 0)
	return f.err
}

// Pending reports whether a line is waiting for its newline.
func (f *File) Pending() bool { return f.pending.Load() }

// Finish runs a last line that has no newline. It does not repeat a failure that Write has returned.
func (f *File) Finish(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.partial) == 0 {
		return nil
	}
	f.run(ctx, f.takeLine())
	return f.err
}

func (f *File) takeLine() string {
	line := string(f.partial)
	f.partial = nil
	f.pending.Store(false)
	return line
}

func (f *File) run(ctx context.Context, line string) {
	// If parse panics, this stays, and stops the lines after it.
	f.err = refusal.New(refusal.Failed, "an earlier command hit a fault in proffs; see the file log")
	command, err := f.parse(line)
	if f.err = nil; err != nil {
		f.fail(line, err)
		return
	}
	if command.run == nil {
		return
	}
	if !command.after.pass(ctx) || !command.queue.enter(ctx) {
		f.fail(line, fmt.Errorf("%w before this command began; neither it nor any later line was run", ErrInterrupted))
		return
	}
	result := background.Start(f.log, func() error {
		defer command.queue.leave()
		return command.run()
	})
	select {
	case err := <-result:
		if err != nil {
			f.fail(line, err)
		}
	case <-ctx.Done():
		f.fail(line, fmt.Errorf("%w; this command is still running, and no later line will run; read error again for its outcome", ErrInterrupted))
		go func() { f.failed(line, lateOutcome(<-result)) }()
	}
}

func lateOutcome(err error) error {
	if err != nil {
		return fmt.Errorf("%w, and then this command failed: %w", ErrInterrupted, err)
	}
	return fmt.Errorf("%w, but this command has taken effect; no later line was run", ErrInterrupted)
}

func (f *File) fail(line string, err error) {
	f.err = err
	f.failed(line, err)
}
