package php

import (
	"time"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
)

// Refresh implements code.Source.
func (s *source) Refresh(maps code.Mappings, exited bool) (late bool, again time.Duration) {
	s.maps = maps
	return s.Base.Refresh(maps, exited)
}

// mappingAt returns the zero value for an address that is not in code.
func (s *source) mappingAt(pc uint64) (m code.Mapping) {
	if s.maps != nil {
		m, _ = s.maps.At(pc)
	}
	return m
}

// isCompiled reports whether a frame is the code of opcache's JIT.
func (s *source) isCompiled(frame *code.NativeFrame) bool {
	return frame.Generated && isJITBuffer(s.mappingAt(frame.PC))
}

// Step implements code.Source. Without a walk it leaves the code of opcache's JIT to its perf map or jitdump.
func (s *source) Step(c *code.Cursor) (code.Step, bool) {
	switch {
	case !isJITBuffer(s.mappingAt(c.PC)):
		return s.stepRegex(c)
	case capture.HasTag(c.Walked, runtime.Tag):
		return stepCompiled(c), true
	}
	return code.Step{}, false
}
