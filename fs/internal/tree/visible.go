package tree

import (
	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/fs/internal/access"
)

// visibleTo returns what a user who does not control the mount may know of a counter. It copies only what is known to
// be harmless, so that a new member of Profile is hidden until it is added here.
func visibleTo(user access.User, whole collector.Profile) collector.Profile {
	visible := collector.Profile{
		Name:      whole.Name,
		Event:     whole.PublicEvent,
		Unit:      whole.Unit,
		Running:   whole.Running,
		Period:    whole.Period,
		CountOnly: whole.CountOnly,
		Status:    whole.PublicStatus,
		View:      whole.View.SeenBy(user.UID),
		Notes:     []string{"only your own processes are shown; root and the mount's group see all"},
	}
	if whole.CountOnly {
		visible.Notes = append(visible.Notes, "the counter is count-only, so it takes no samples")
	} else if !whole.Running {
		visible.Notes = append(visible.Notes, "the counter is stopped; whoever controls the mount can start it")
	}
	if whole.Lost > 0 {
		visible.Notes = append(visible.Notes, "the counter has lost samples, which may include yours")
	}
	return visible
}
