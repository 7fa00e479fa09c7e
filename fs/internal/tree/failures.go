package tree

import (
	"strings"
	"sync"

	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/internal/text"
)

const (
	maxFailureUsers = 1024 // one person can have thousands of uids, through user namespaces
	maxActionBytes  = 200
	maxReasonBytes  = 2000
)

// failures keeps each user's latest failure, for the file `error`.
type failures struct {
	mu     sync.Mutex // guards the fields below
	latest map[account]string
}

// account is whose failure it is. One uid can make requests with and without the controlling group, and the failures of
// the former can name private things.
type account struct {
	uid      uint32
	controls bool
}

func (f *failures) record(user access.User, action string, err error) {
	line := text.Sentence(clip(strings.Trim(action, " \t\ufeff"), maxActionBytes)+": "+clip(err.Error(), maxReasonBytes)) + "\n"
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.latest == nil {
		f.latest = map[account]string{}
	}
	for other := range f.latest {
		if len(f.latest) < maxFailureUsers {
			break
		}
		if !other.controls {
			delete(f.latest, other)
		}
	}
	f.latest[account{user.UID, user.Controls}] = line
}

func (f *failures) read(user access.User) ([]byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return []byte(f.latest[account{user.UID, user.Controls}]), nil
}

// clip drops the middle of a long text, since a message has its cause at one end and the next step at the other.
func clip(s string, most int) string {
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most/2]+"..."+s[len(s)-most/2:], "")
}
