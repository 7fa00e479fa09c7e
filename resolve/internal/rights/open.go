package rights

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/resolve/internal/debugfile"
)

// Access returns the means to open the files that a binary names. The binary belongs to owner, and p runs it below
// root, which is "" if that cannot be reached.
func (a *Audience) Access(p *Process, root string, owner uint32) debugfile.Access {
	opener := func(root string, chosenBy uint32) func(string) (*os.File, error) {
		return func(path string) (*os.File, error) { return a.open(p, root, path, chosenBy) }
	}
	access := debugfile.Access{System: opener("", 0), Outside: opener("", owner), Owner: owner}
	if root != "" {
		access.Inside = opener(root, owner)
	}
	return access
}

// open opens a path that the user chosenBy has chosen.
func (a *Audience) open(p *Process, root, path string, chosenBy uint32) (*os.File, error) {
	if os.Geteuid() != 0 { // our rights are one user's, and no other sees the names
		return debugfile.OpenRegular(root, path)
	}
	if a.only.Load() == nil {
		file, closed, err := openPublic(root, path)
		if err != nil && !closed && chosenBy != 0 {
			// A note must not tell a user what is missing from a directory that is closed to them.
			if file, err = debugfile.OpenAs(foreign.Groupless(chosenBy), root, path); err == nil {
				file.Close() // it has come just now, and the next search will see who may read it
				return nil, fs.ErrNotExist
			}
		}
		if !closed {
			return file, err
		}
	}
	user := a.narrow(p)
	switch {
	case user.UID == 0 && chosenBy != 0:
		user = foreign.Groupless(chosenBy) // root lends its rights to no user's paths
	case user.UID != 0 && root != "" && user.UID != p.User().UID:
		return nil, fs.ErrPermission // one user cannot enter another's root
	}
	return debugfile.OpenAs(user, root, path)
}

// openPublic opens a file that any user could open in our own root. If there may be a file that only some could, it
// reports that as closed.
func openPublic(root, path string) (file *os.File, closed bool, err error) {
	there, err := stat(root, path)
	if err != nil {
		return nil, errors.Is(err, fs.ErrPermission), err
	}
	if there.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, false, foreign.ErrNotRegular
	}
	if file, err = debugfile.OpenAs(foreign.Nobody(), "", path); err != nil {
		return nil, !foreign.Passing(err), err
	}
	if opened, err := foreign.Stat(int(file.Fd())); err != nil || opened.Dev != there.Dev || opened.Ino != there.Ino {
		file.Close()
		return nil, true, fs.ErrPermission
	}
	return file, false, nil
}

// stat looks at a file with our own rights, and does not open it.
func stat(root, path string) (unix.Stat_t, error) {
	handle, err := debugfile.Locate(root, path)
	if err != nil {
		return unix.Stat_t{}, err
	}
	defer unix.Close(handle)
	return foreign.Stat(handle)
}
