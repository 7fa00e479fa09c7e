package vm

import (
	"cmp"
	"errors"
	"slices"

	"github.com/proffs/proffs/jit/internal/remote"
)

// check reads what every JVM holds, to find out whether one that no test has run keeps it as the others do. Compiled code
// may not exist yet, so its scopes are checked whenever they are read.
func (v *VM) check(t *tables) error {
	const maxMethods = 1024
	p := remote.NewPageCache(v.memory)
	at := func(name string) uint64 { return uint64(t.offset(name)) }
	methodsAt, lengthAt, dataAt := at("InstanceKlass::_methods"), at("Array<int>::_length"), at("Array<Method*>::_data")
	if t.err != nil {
		return &VersionError{v.Version, t.err}
	}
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

	array := p.Word(thread + methodsAt)
	var sawRun bool
	for i := range uint64(min(uint32(p.Word(array+lengthAt)), maxMethods)) {
		m, err := v.Method(p.Word(array + dataAt + 8*i))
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
		return cmp.Or[error](p.Err(), &VersionError{v.Version, errors.New("java.lang.Thread.run is not to be found")})
	}
	return nil
}
