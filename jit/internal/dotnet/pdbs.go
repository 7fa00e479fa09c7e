package dotnet

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/dotnet/internal/metadata"
	"github.com/proffs/proffs/jit/internal/journal"
	"github.com/proffs/proffs/jit/internal/procfile"
	"github.com/proffs/proffs/jit/internal/remote"
)

const (
	pdbBudget   = 8 << 20 // bytes, for all those of one process
	pdbPatience = 5 * time.Second
	// shrunkFor is how long a shortage of memory is taken to last.
	shrunkFor = code.Time(5 * time.Minute)
)

var (
	errNoRoom  = fmt.Errorf("the lines of this process's assemblies take more than %d MiB", pdbBudget>>20)
	errNoShare = errors.New("the lines of this process's assemblies outgrew their share of memory; raise the setting memory")
)

// pdbs finds the portable PDBs of one process's assemblies. Each is looked for once.
type pdbs struct {
	pid      int
	journal  *journal.Journal
	byID     map[metadata.PDBID]*metadata.PDB // nil for one that cannot be had
	bytes    int
	limit    int
	noRoom   error
	shrunkAt code.Time
	stalled  bool // a filesystem has hung, so none is asked again
}

func newPDBs(pid int, j *journal.Journal) *pdbs {
	return &pdbs{pid: pid, journal: j, limit: pdbBudget, noRoom: errNoRoom, byID: map[metadata.PDBID]*metadata.PDB{}}
}

// shrink drops all PDBs if they alone are over a limit, and reports whether it did. They are too dear to read again and
// again, so for a while only those that fit in half of it are kept.
func (p *pdbs) shrink(limit int) bool {
	if limit = max(limit, minCacheBytes); p.bytes <= limit {
		return false
	}
	p.byID, p.bytes, p.limit, p.noRoom = map[metadata.PDBID]*metadata.PDB{}, 0, limit/2, errNoShare
	p.shrunkAt = code.Now()
	return true
}

// regrow undoes a shrink that is long ago, and reports whether it did.
func (p *pdbs) regrow(now code.Time) bool {
	if p.shrunkAt == 0 || now-p.shrunkAt < shrunkFor {
		return false
	}
	p.byID, p.bytes, p.limit, p.noRoom, p.shrunkAt = map[metadata.PDBID]*metadata.PDB{}, 0, pdbBudget, errNoRoom, 0
	return true
}

// of returns an assembly's PDB, or nil.
func (p *pdbs) of(a *assembly) *metadata.PDB {
	const entryBytes = 64
	link, err := a.PDBLink()
	if err != nil || link.ID == (metadata.PDBID{}) {
		return nil
	}
	if pdb, tried := p.byID[link.ID]; tried {
		return pdb
	}
	if p.bytes > p.limit {
		p.journal.AddNoLines("some assemblies have no lines: " + p.noRoom.Error())
		return nil
	}
	pdb, shown, err := p.load(a, link)
	if err == nil && p.bytes+pdb.Bytes() > p.limit {
		pdb, err = nil, p.noRoom
	}
	switch {
	case err == nil:
		p.bytes += pdb.Bytes()
	case errors.Is(err, fs.ErrNotExist): // most libraries come without one
	case errors.Is(err, remote.ErrGone), errors.Is(err, unix.ESRCH), errors.Is(err, unix.EFAULT):
		return nil // the process or the assembly has gone
	default:
		p.journal.AddNoLines(fmt.Sprintf("%s gives no lines: %v", shown, err))
	}
	p.byID[link.ID], p.bytes = pdb, p.bytes+entryBytes
	return pdb
}

// load also returns what to call the PDB.
func (p *pdbs) load(a *assembly, link metadata.PDBLink) (pdb *metadata.PDB, shown string, err error) {
	var file []byte
	switch {
	case link.IsEmbedded():
		shown = "the PDB in " + a.shown()
		file, err = a.EmbeddedPDB(link)
	case a.path() == "" || p.stalled:
		err = fs.ErrNotExist
	default:
		name := path.Join(path.Dir(a.path()), link.FileName)
		file, err = foreign.Within(pdbPatience, func() ([]byte, error) { return readFile(p.pid, name) }, func([]byte) {})
		shown, p.stalled = name, errors.Is(err, foreign.ErrStalled)
	}
	if err == nil {
		pdb, err = metadata.ParsePDB(file, link.ID)
	}
	return pdb, shown, err
}

// readFile reads a PDB inside a process's root, with its user's rights.
func readFile(pid int, name string) ([]byte, error) {
	file, err := procfile.OpenAsUser(pid, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader, err := foreign.NewReader(file)
	if err != nil {
		return nil, err
	}
	info, err := reader.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > metadata.MaxPDBBytes {
		return nil, metadata.ErrTooLarge
	}
	content := make([]byte, info.Size())
	_, err = reader.ReadAt(content, 0)
	return content, err
}
