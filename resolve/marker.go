package resolve

import (
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/steps"
)

// NewMarker returns a new site that stands for no code, as the class of a new object does.
//
// Deprecated: plumbing between proffs's own packages.
func (r *Resolver) NewMarker(image, name string) *Site {
	return r.runtimes.Registry.New(&sites.Place{Image: image, Tier: Native, Frames: []Frame{{Method: name}}}, steps.Steps{})
}
