//go:build !amd64

package frame

// Other architectures walk frame pointers.

func shapeAt([]byte, int) shape { return shape{} }

func trampolineShape(_, _ uint64) shape { return shape{} }
