package store

// StartRebuild begins the rebuild that Trim would begin in a nearly full store.
func (s *Store) StartRebuild(target int) {
	s.FinishRebuild()
	s.startRebuild(target)
}

// FinishRebuild adopts the rebuild in progress, if any, so that tests do not depend on timing.
func (s *Store) FinishRebuild() {
	if s.rebuilding != nil {
		s.adoptRebuild()
	}
}

// AwaitRebuild lets a rebuild finish without adopting it, as the second between two Trims does.
func (s *Store) AwaitRebuild() {
	if s.rebuilding != nil {
		s.rebuilding.result <- <-s.rebuilding.result
	}
}
