package view

// CallTree is the stacks of some views, merged from the outermost frame inwards. It takes a few bytes a call, where
// the stacks themselves would take far more. A [CallWalk] takes less still.
type CallTree struct {
	Frames []Frame
	Calls  []Call       // each after its caller; the first is the root, which has neither caller nor frame
	Stacks [][]StackEnd // by view
}

// Call is a frame under one list of callers. It holds positions in its tree's Calls and Frames.
type Call struct{ Caller, Frame int32 }

// StackEnd is some samples that were taken in a call. A call may have several.
type StackEnd struct {
	Weight
	Call int32
}

// CallTree returns the stacks of v, and then those of the others. Frames are told apart by what relabel makes of them,
// or as they are if it is nil.
func (v View) CallTree(relabel func(Frame) Frame, others ...View) CallTree {
	return v.DetailedCallTree(relabel, others...).CallTree
}
