package ingest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/rights"
	"github.com/proffs/proffs/resolve"
)

// ImageFilter is the option image=. A nil one keeps everything.
type ImageFilter []string

// NewImageFilter adds where each path leads, since the kernel reports a mapped file with its links followed.
func NewImageFilter(images []string, by rights.User) ImageFilter {
	filter := slices.Clone(images)
	for _, image := range images {
		if !filepath.IsAbs(image) {
			continue
		}
		file, err := by.Open(image)
		if err != nil {
			continue // it may be built later, or be in a container
		}
		if target, err := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", file.Fd())); err == nil {
			filter = append(filter, target)
		}
		file.Close()
	}
	return filter
}

// keeps also goes by the process's name, which is what programs shows, and what a script or a link was run as.
func (f ImageFilter) keeps(p *procs.Process, stack *resolve.Stack) bool {
	return f == nil || slices.Contains(f, p.Name) || f.has(p.Program) ||
		(len(stack.Sites) > 0 && f.has(stack.Sites[0].Place().Image))
}

// has lets a base name lack the end of a version, as libstdc++.so.6 does of the file libstdc++.so.6.0.30.
func (f ImageFilter) has(path string) bool {
	base := filepath.Base(path)
	return path != "" && slices.ContainsFunc(f, func(image string) bool {
		rest, starts := strings.CutPrefix(base, image)
		return image == path || (starts && (rest == "" || (rest[0] == '.' && strings.Trim(rest, ".0123456789") == "")))
	})
}
