package hotspot

import "github.com/proffs/proffs/jit/internal/hotspot/internal/vm"

// A guard works out a freeCounter's readings from variables of the JVM, which are read in their order. The zero guard
// proves nothing.
type guard struct {
	variables []vm.Variable
	read      func(values []uint64) reading
}

// markingGuard is for code since JDK 20, which frees it in the pause that ends a GC marking cycle, or afterwards. The
// epoch starts at 2, and counts both the start and the end of a cycle.
func markingGuard(epoch vm.Variable) guard {
	return guard{[]vm.Variable{epoch}, func(values []uint64) reading {
		return reading{count: values[0] >> 1, neverFreed: values[0]>>1 == 1}
	}}
}

// sweeperGuard is for code in JDK 17, whose NMethodSweeper takes two sweeps to free it, of which the first must end after
// the code last ran. So code that runs between sweeps survives the next one.
func sweeperGuard(ended, begun vm.Variable) guard {
	return guard{[]vm.Variable{ended, begun}, func(values []uint64) reading {
		return reading{count: values[1], neverFreed: values[1] == 0, survivesNext: values[0] == values[1]}
	}}
}

// oldSweeperGuard is for code in JDK 8 and 11. Their sweeper also frees on-stack replacements in the sweep that is
// under way, once a GC pause has unloaded them. So a pause and then a step of the sweeper count too. JDK 11 moves its
// cursor before it frees; JDK 8 does so afterwards, but shows that it is busy.
func oldSweeperGuard(busy, cursor, begun, safepoints vm.Variable) guard {
	var last struct{ cursor, begun, safepoints uint64 }
	var count uint64
	var paused bool
	return guard{[]vm.Variable{busy, cursor, begun, safepoints}, func(values []uint64) reading {
		busy, cursor, begun, safepoints := values[0] != 0, values[1], values[2], values[3]
		paused = paused || safepoints != last.safepoints
		if begun != last.begun || paused && (busy || cursor != last.cursor) {
			count, paused = count+1, false
		}
		last.cursor, last.begun, last.safepoints = cursor, begun, safepoints
		return reading{count: count, neverFreed: begun == 0}
	}}
}

// operationGuard is for code in any JDK, by its public counters. Whatever frees code first looks for it on all stacks,
// at a safepoint or in another operation of the VM thread. Most of those free nothing, so it proves less than the others.
func operationGuard(safepoints, operationTime vm.Variable) guard {
	return guard{[]vm.Variable{safepoints, operationTime}, func(values []uint64) reading {
		return reading{count: values[0] + values[1]}
	}}
}

// classVariables is what classGuard reads.
type classVariables struct {
	redefined, unloaded, loaded, safepoints vm.Variable
	stepsPerSafepoint                       uint64 // the JVM's own counter counts both start and end
}

// classGuard is for Methods. A class is counted as unloaded before they are freed.
//
// The old Methods of a redefined class are freed at some safepoint, and nothing counts them. But it takes a second event
// to put a Method that can run in the place of one: the loading of a class, or the safepoint of another redefinition.
func classGuard(v classVariables) guard {
	var last struct{ unloaded, loaded, safepoints uint64 }
	var count uint64
	var redefining, paused bool
	return guard{[]vm.Variable{v.unloaded, v.loaded, v.safepoints, v.redefined}, func(values []uint64) reading {
		unloaded, loaded, redefined := values[0], values[1], values[3] != 0
		safepoints := (values[2] + v.stepsPerSafepoint - 1) / v.stepsPerSafepoint
		pauses := safepoints - last.safepoints
		if unloaded != last.unloaded || redefined != redefining {
			count += 2
		}
		if redefining = redefined; redefining {
			count += pauses
		}
		if paused = paused || pauses > 0; redefining && paused && loaded != last.loaded {
			count, paused = count+1, pauses > 0
		}
		last.unloaded, last.loaded, last.safepoints = unloaded, loaded, safepoints
		return reading{count: count, neverFreed: unloaded == 0 && !redefining, survivesNext: redefining}
	}}
}
