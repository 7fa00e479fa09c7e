package frame

import "github.com/proffs/proffs/jit/internal/code"

type Reader struct{ PID code.PID }

func (r *Reader) Step(c *code.Cursor) code.Unwind { return code.ByFramePointer }
