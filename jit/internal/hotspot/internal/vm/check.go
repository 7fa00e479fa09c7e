package vm

import (
	"errors"
	"slices"

	"github.com/proffs/proffs/jit/internal/remote"
)

// check reads what every JVM holds, to find out whether one that no test has run keeps it as the others do. Compiled code
// may not exist yet, so its scopes are checked whenever they are read.
func (v *VM) check() error {
	thread, err := v.wellKnownClass("java/lang/Thread")
	if err != nil {
		return err
	}
	class := make([]byte, v.methods.classSize)
	if err := v.memory.Read(remote.Span{Address: thread, Into: class}); err != nil {
		return err
	}
	if v.methods.classState.in(class) < v.methods.linked {
		return ErrStarting
	}

	methods, err := v.methodsOf(thread)
	if err != nil {
		return err
	}
	var sawRun bool
	for _, address := range methods {
		m, err := v.Method(address, nil)
		switch {
		case errors.Is(err, remote.ErrGone):
			return err
		case err != nil, m.File != "" && m.File != "java/lang/Thread.java":
			return &VersionError{v.Version, errors.New("the methods of java.lang.Thread cannot be read")}
		case len(m.lines) > 0 && m.lines[0].bci != 0,
			slices.ContainsFunc(m.lines, func(l lineStart) bool { return uint64(l.bci) >= m.Bytecodes.Size() }):
			return &VersionError{v.Version, errors.New("the lines of java.lang.Thread do not fit its methods")}
		}
		sawRun = sawRun || m.Name == "java.lang.Thread.run"
	}
	if !sawRun {
		return &VersionError{v.Version, errors.New("java.lang.Thread.run is not to be found")}
	}
	return nil
}
