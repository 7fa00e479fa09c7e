package tree

import (
	"fmt"
	"slices"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/fs/internal/access"
)

func (t *Tree) sessionsDir() Node {
	return namedCollection(access.Light,
		func(access.User) ([]string, error) { return t.sessions.List() },
		func(_ access.User, name string) (Node, error) {
			if err := t.findSession(name); err != nil {
				return Node{}, err
			}
			return t.countersTop(t.sessionMembers(name)...), nil
		})
}

func (t *Tree) findSession(name string) error {
	if t.sessions.Has(name) {
		return nil
	}
	if name == collector.PreviousSession && !t.sessions.Crash().IsZero() {
		return fmt.Errorf("%w: the last daemon was cut off before it could save one, but past/ has its samples", notFound("session", name, nil))
	}
	names, err := t.sessions.List()
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return fmt.Errorf("%w: `save NAME` in ctl and `proffs run --save NAME` make one, and --session-dir says where", notFound("session", name, nil))
	}
	return notFound("session", name, names)
}

func (t *Tree) openSession(name string, lease *collector.Lease) (collector.Session, error) {
	if err := t.findSession(name); err != nil {
		return collector.Session{}, err
	}
	return t.sessions.OpenWithin(name, lease)
}

func (t *Tree) sessionMembers(session string) []member {
	status := file(access.Query, func(user access.User) ([]byte, error) {
		saved, err := t.openSession(session, user.Lease)
		return appendFields(nil, saved.Status), err
	})
	names := func(user access.User) (names []string, err error) {
		err = t.withLease(user, func(user access.User) error {
			saved, err := t.openSession(session, user.Lease)
			names = counterNames(saved)
			return err
		})
		return names, err
	}
	counters := namedCollection(access.Query, names, func(user access.User, name string) (Node, error) {
		// Most paths go through the default counter, which is not worth reading a session for. And a session that
		// cannot be read should fail at open, where the reason is kept.
		if name != defaultCounter {
			if all, err := names(user); err == nil && !slices.Contains(all, name) {
				return Node{}, notFound("saved counter", name, all)
			}
		}
		return t.counterDir(t.savedCounter(session, name)), nil
	})
	return []member{named("status", status), named("counters", counters)}
}

func (t *Tree) savedCounter(session, name string) counter {
	return counter{load: func(_ collector.Need, lease *collector.Lease) (collector.Profile, error) {
		saved, err := t.openSession(session, lease)
		if err != nil {
			return collector.Profile{}, err
		}
		names := counterNames(saved)
		if i := slices.Index(names, name); i >= 0 {
			return saved.Profiles[i], nil
		}
		if len(names) == 1 && slices.ContainsFunc(saved.Status, func(f collector.Field) bool { return f.Key == "view" }) {
			return saved.Profiles[0], nil // a saved view is a base for whichever counter it was of
		}
		return collector.Profile{}, fmt.Errorf("the session %s has %w", session, notFound("counter", name, names))
	}}
}

func counterNames(saved collector.Session) []string {
	var names []string
	for _, profile := range saved.Profiles {
		names = append(names, profile.Name)
	}
	return names
}
