package listing

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"time"

	"github.com/proffs/proffs/resolve/internal/debuginfod"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/lines"
	"github.com/proffs/proffs/resolve/internal/sites"
)

const maxSourceBytes = 16 << 20

// Source is the text of a source file.
type Source struct {
	Text  string
	Doubt string // why it may not be the text that was built; "" if nothing says so
}

// Source reads a file that the frames at the given addresses name. The error is a note for the reader.
func (l *Listing) Source(ctx context.Context, file string, addresses []uint64) (Source, error) {
	switch {
	case path.IsAbs(file):
	case l.build.Image == sites.JITImage:
		return Source{}, fmt.Errorf("the runtime gives only the name %s, not a path, so there is no text; look these lines up in your copy", file)
	default:
		return Source{}, fmt.Errorf("the build recorded only the relative path %s, so there is no text; "+
			"look these lines up in your copy, or build without -trimpath or a prefix map", file)
	}
	local, err := l.localSource(ctx, file, addresses)
	if err == nil && local.Doubt == "" || !l.mayFetch() {
		return local, err
	}
	fetched, fetchErr := l.fetchSource(ctx, file)
	switch {
	case fetchErr == nil && (err != nil || fetched.Text != local.Text):
		return fetched, nil
	case fetchErr == nil: // a server may serve the very file that has changed, so the doubt stays
	case err != nil && !errors.Is(fetchErr, debuginfod.ErrNotFound):
		err = fmt.Errorf("%w; debuginfod did not give it either: %w", err, fetchErr)
	}
	return local, err
}

func (l *Listing) localSource(ctx context.Context, name string, addresses []uint64) (Source, error) {
	file, err := l.openSource(name)
	if err != nil {
		return Source{}, fmt.Errorf("the source is missing, so only the sampled lines are shown: %w", err)
	}
	defer file.Close()
	text, err := readSource(file, name)
	if err != nil {
		return Source{}, err
	}
	change, err := l.changeOf(ctx, file, name, addresses)
	if err != nil {
		return Source{}, err
	}
	if change != "" {
		change = fmt.Sprintf("%s %s, so the samples may be beside the wrong lines", name, change)
	}
	return Source{text, change}, nil
}

// openSource tries the processes' roots first: in a container, the same path is another file.
func (l *Listing) openSource(name string) (*os.File, error) {
	for _, pid := range l.build.PIDs {
		if file, err := l.lister.Opener.OpenThrough(pid, "root", name); err == nil {
			return file, nil
		}
	}
	return l.lister.Opener.Open(name)
}

func (l *Listing) fetchSource(ctx context.Context, name string) (Source, error) {
	l.debugFile(ctx) // which shows if the servers know another build by that id
	file, err := l.askServers(ctx, func(ctx context.Context) (*os.File, error) { return l.locator.Servers.Source(ctx, l.build.ID, name) })
	if err != nil {
		return Source{}, err
	}
	defer file.Close()
	text, err := readSource(file, name)
	return Source{Text: text}, err
}

func readSource(file *os.File, name string) (string, error) {
	text, err := io.ReadAll(io.NewSectionReader(file, 0, maxSourceBytes+1))
	if len(text) > maxSourceBytes {
		return "", fmt.Errorf("%s is over %d MB, so only the sampled lines are shown", name, maxSourceBytes>>20)
	}
	return string(text), err
}

// changeOf says how a source is known to differ from the one that was built, by the best evidence at hand.
func (l *Listing) changeOf(ctx context.Context, file *os.File, name string, addresses []uint64) (string, error) {
	var stamps map[string]lines.Stamp
	// If DWARF cannot be read, there are still the times.
	_ = l.readDWARF(ctx, func(ctx context.Context, options lines.Options, source *elffile.File) (err error) {
		stamps, err = options.Stamps(ctx, source.File, addresses[:min(len(addresses), options.MaxBatch())])
		return err
	})
	if stamp, recorded := stamps[name]; recorded {
		differs, err := stamp.Differs(file)
		if !differs {
			return "", err
		}
		return "has changed since the build", nil
	}
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	if built := l.builtAt(); !built.IsZero() && info.ModTime().After(built) {
		return "has changed since the build (it is newer than " + l.build.Image + ")", nil
	}
	// The start of a process that was older than the daemon is known only to the clock tick before it.
	const tick = 10 * time.Millisecond
	if started := l.build.Started; !started.IsZero() && info.ModTime().After(started.Add(tick)) {
		return "has changed since the program started", nil
	}
	return "", nil
}

// builtAt is zero if it is not known.
func (l *Listing) builtAt() time.Time {
	if l.binary == nil || l.binary.Info == nil {
		return time.Time{}
	}
	return l.binary.Info.ModTime()
}
