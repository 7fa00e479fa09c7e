package store

import "errors"

// StartRebuild begins the rebuild that Trim would begin in a nearly full store.
func (s *Store) StartRebuild(target int) {
	s.FinishRebuild()
	s.startRebuild(func(tables *Tables) (*Store, error) { return tryShrink(tables, target) })
}

// FinishRebuild adopts the rebuild in progress, if any, so that tests do not depend on timing.
func (s *Store) FinishRebuild() {
	if s.rebuilding != nil {
		if err := s.adoptRebuild(); err != nil {
			panic(err)
		}
	}
}

// AwaitRebuild lets a rebuild finish without adopting it, as the second between two Trims does.
func (s *Store) AwaitRebuild() {
	if s.rebuilding != nil {
		s.rebuilding.result <- <-s.rebuilding.result
	}
}

// Damage points the first node at a location that does not exist, so that a rebuild panics.
func (s *Store) Damage() { s.tables.Nodes.edit(0).Location = 1 << 20 }

// HoldRebuild starts a rebuild that does not begin until release is closed.
func (s *Store) HoldRebuild(target int, release <-chan struct{}) {
	s.startRebuild(func(tables *Tables) (*Store, error) {
		<-release
		return tryShrink(tables, target)
	})
}

// TrimToFit trims as the engine does: again, once the rebuild that an overfull store needs has finished.
func (s *Store) TrimToFit(before Time, budget int) error {
	err := s.Trim(before, budget)
	for tries := 0; s.Bytes() > max(budget, MinBudget) && tries < 4; tries++ {
		s.AwaitRebuild()
		err = errors.Join(err, s.Trim(before, budget))
	}
	return err
}

// MustTrim lets a panic in a rebuild fail the test.
func (s *Store) MustTrim(before Time, budget int) {
	if err := s.TrimToFit(before, budget); err != nil {
		panic(err)
	}
}
