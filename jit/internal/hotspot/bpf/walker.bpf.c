// Copies the frames that a running virtual thread has on the Java heap. The JVM moves them back to the carrier's stack
// a few at a time, as their callees return, so they are different by the time that a sample is read.
#include "walker.h"

enum { TAG = 0x746f7073746f68 }; // "hotspot"

enum {
	ENTRY_CARRIER = ENTRY_OWN, // the address of the ContinuationEntry
	ENTRY_CHUNK,               // the address of a stack chunk's first frame, and that of its end
	ENTRY_FRAMES,              // the next bytes of that chunk, which start two words before the first frame
};

// vm.Continuations is the same.
struct config {
	u64 oop_base;
	u64 bad_mask; // the address of ZGC's mask for references that may be outdated; 0 under other collectors
	u64 in_pause; // the address of the flag that a collection has stopped all threads, and may be moving objects
	u32 oop_shift, narrow_oops, generational;
	u32 thread_slot;       // where the JavaThread is, from the thread pointer; if 0, only in Java code, in r15
	u32 stack_base, entry; // in a JavaThread
	u32 tail;              // in a Continuation
	u32 parent, size, sp;  // in a StackChunk, as are the rest
	u32 bottom, argument_size; // it has one of these
	u32 stack, owner;
};

enum { CONTINUATION_IN_ENTRY = 16, MAX_STEPS = 64 };

struct state {
	u64 continuation, chunk, outdated;
	u64 next, end; // the part of it that is still to be copied
	u64 whole;
};

// reference reads a field. Under ZGC it may set outdated: the object may have moved since the reference was last used.
INLINE u64 reference(struct config *config, u64 address, u64 *outdated)
{
	u64 oop;
	if (config->narrow_oops) {
		oop = user_u32(address);
		return oop ? config->oop_base + (oop << (config->oop_shift & 63)) : 0;
	}
	oop = user_u64(address);
	*outdated = config->bad_mask && oop & user_u64(config->bad_mask);
	if (!config->generational)
		return oop;
	// The address starts after the one of these bits that is set. A null has colours too.
	return oop >> 16 == 0 ? 0 : oop >> (oop & 1 << 12 ? 13 : oop & 1 << 13 ? 14 : oop & 1 << 14 ? 15 : 16);
}

// The colours of ZGC before generations are above the address, and each is another mapping of the heap.
INLINE bool same_object(struct config *config, u64 a, u64 b) { return config->generational ? a == b : (a ^ b) << 22 == 0; }

// is_current is false of the old copy of an object that a collector has moved, whose mark word says so.
INLINE bool is_current(u64 object) { return is_pointer(object) && (user_u8(object) & 3) != 3; }

static long step(u32 index, struct walk *w)
{
	struct config *config = CONFIG(w->capture, struct config);
	struct state *s = STATE(w->capture, struct state);
	if (s->next < s->end) {
		if (!emit_user(w, ENTRY_FRAMES, s->next, s->end - s->next))
			return LOOP_END;
		s->next += MAX_ENTRY_BYTES;
		return LOOP_ON;
	}
	u64 chunk = s->chunk;
	s->whole = !chunk;
	if (!is_current(chunk))
		return LOOP_END;
	// A chunk that has not moved still knows its continuation.
	u64 ignored;
	if (s->outdated && !same_object(config, reference(config, chunk + config->owner, &ignored), s->continuation))
		return LOOP_END;
	s->chunk = reference(config, chunk + config->parent, &s->outdated);

	u64 words = user_u32(chunk + config->size), sp = user_u32(chunk + config->sp);
	u64 bottom = config->bottom ? user_u32(chunk + config->bottom) : words - user_u32(chunk + config->argument_size);
	if (sp >= bottom)
		return LOOP_ON; // it is empty
	u64 stack = chunk + config->stack;
	struct { u64 first, end; } frames = { stack + 8 * sp, stack + 8 * bottom };
	s->next = frames.first - 16;
	s->end = frames.end;
	return EMIT(w, ENTRY_CHUNK, frames) ? LOOP_ON : LOOP_END;
}

SECTION("perf_event") int proffs_hotspot(void *context)
{
	struct capture *c = this_capture();
	if (!c)
		return true;
	struct walk w = { context, c };
	struct config *config = CONFIG(c, struct config);
	u64 thread = config->thread_slot ? user_u64(c->thread_pointer + config->thread_slot) : c->user.r15;
	if (!is_pointer(thread))
		return verdict(c);
	// The entry is in a frame of this thread. The JVM's own threads have something else there.
	u64 entry = user_u64(thread + config->entry);
	if (entry < c->user.sp || entry >= user_u64(thread + config->stack_base))
		return verdict(c);

	begin_walk(&w, TAG);
	EMIT(&w, ENTRY_CARRIER, entry);
	u64 continuation = user_u64(entry + CONTINUATION_IN_ENTRY);
	if (user_u8(config->in_pause) || !is_current(continuation))
		return end_walk(&w, false);
	struct state *s = STATE(c, struct state);
	*s = (struct state){ .continuation = continuation };
	s->chunk = reference(config, continuation + config->tail, &s->outdated);
	bpf_loop(c->budget > 0 ? MAX_STEPS : MAX_STEPS / 8, step, &w, 0);
	return end_walk(&w, s->whole);
}
