// Copies the frames that a running virtual thread has on the Java heap. The JVM moves them back to the carrier's stack
// a few at a time, as their callees return, so they are different by the time that a sample is read.
#include "walker.h"

enum { TAG = 0x746f7073746f68 }; // "hotspot"

enum {
	ENTRY_CARRIER = ENTRY_OWN, // the address of the ContinuationEntry
	ENTRY_CHUNK,               // the address of a stack chunk's first frame, and that of its end
	ENTRY_FRAMES,              // the next bytes of that chunk, which start two words before the first frame
};

// vm.Forwarding is the same.
struct forwarding {
	u64 young, old;  // arrays with a ZForwarding for each granule that is being emptied; without generations, only young
	u64 offset_mask; // the part of an address that is its place in the heap
	u32 start, alignment, length, entries; // in a ZForwarding
};

// vm.Continuations is the same.
struct config {
	struct forwarding forwarding;
	u64 oop_base;
	u64 bad_mask; // the address of ZGC's mask for references that may be outdated; 0 under other collectors
	u64 in_pause; // the address of the flag that a collection has stopped all threads, and may be moving objects
	u32 oop_shift, narrow_oops, generational;
	s32 thread_slot;       // where the JavaThread is, from the thread pointer; if 0, only in Java code, in its register
	u32 stack_base, entry; // in a JavaThread
	u32 tail, mounted;     // in a Continuation
	u32 parent, size, sp;  // in a StackChunk, as are the rest
	u32 bottom, argument_size; // it has one of these
	u32 stack, owner;
};

enum { CONTINUATION_IN_ENTRY = 16, MAX_STEPS = 64 };
enum { GRANULE_SHIFT = 21, MAX_PROBES = 32, ENTRY_INDEX_SHIFT = 46, REMEMBERED_BITS = 3 << 4 };

struct state {
	u64 continuation;
	u64 chunk;     // a reference, as load gives it
	u64 next, end; // the part of the last chunk that is still to be copied
	u64 whole;
};

// load reads a reference. Only under ZGC is that not yet an address.
INLINE u64 load(struct config *config, u64 field)
{
	if (!config->narrow_oops)
		return user_u64(field);
	u64 oop = user_u32(field);
	return oop ? config->oop_base + (oop << (config->oop_shift & 63)) : 0;
}

// remap_state says which of four bits generational ZGC has set. Each relocation flips bit 0 of the state that is good
// if it is of the young generation, and bit 1 if of the old.
INLINE u32 remap_state(u64 oop) { return oop & 1 << 12 ? 0 : oop & 1 << 13 ? 1 : oop & 1 << 14 ? 2 : 3; }

// stated_address is where the object was when the reference was last used. A null may have colours too.
INLINE u64 stated_address(struct config *config, u64 oop)
{
	if (!config->generational)
		return oop;
	return oop >> 16 ? oop >> (13 + remap_state(oop)) : 0;
}

INLINE bool is_outdated(struct config *config, u64 oop) { return config->bad_mask && oop & user_u64(config->bad_mask); }

// forwarding_of returns the ZForwarding of the page that an outdated reference points into, or 0 if that has stayed.
INLINE u64 forwarding_of(struct config *config, u64 oop, u64 offset)
{
	struct forwarding *f = &config->forwarding;
	u64 slot = 8 * (offset >> GRANULE_SHIFT), young = user_u64(f->young + slot);
	if (!config->generational)
		return young;
	u64 old = user_u64(f->old + slot);
	switch (remap_state(oop) ^ remap_state(~user_u64(config->bad_mask))) {
	case 1:
		return young;
	case 2:
		return old;
	}
	// It has missed both. These bits mark a reference from one old object to another.
	return young && (oop & REMEMBERED_BITS) != REMEMBERED_BITS ? young : old;
}

// slot_of is where ZGC starts to look for an index: Thomas Wang's hash of 32 bits.
INLINE u32 slot_of(u32 index)
{
	u32 h = (index << 15) - index - 1;
	h = (h ^ h >> 12) * 5;
	h = (h ^ h >> 4) * 2057;
	return h ^ h >> 16;
}

// address_of returns where an object is now. ZGC moves objects first, and updates each reference only when it is used.
INLINE u64 address_of(struct config *config, u64 oop)
{
	struct forwarding *f = &config->forwarding;
	u64 stated = stated_address(config, oop), offset = stated & f->offset_mask;
	u64 page = stated && is_outdated(config, oop) ? forwarding_of(config, oop, offset) : 0;
	if (!page)
		return stated;
	u64 index = (offset - user_u64(page + f->start)) >> (user_u32(page + f->alignment) & 63);
	u64 mask = user_u64(page + f->length) - 1, slot = slot_of(index);
	// Without generations the heap is mapped once for each colour, and a copy is made through the third.
	u64 base = config->generational ? stated - offset : (f->offset_mask + 1) << 2;
	for (int probe = 0; probe < MAX_PROBES; probe++) {
		u64 entry = user_u64(page + f->entries + 8 * (slot + probe & mask));
		if (!(entry & 1))
			break; // it has yet to be copied
		if (entry >> ENTRY_INDEX_SHIFT == index)
			return base + (entry >> 1 & f->offset_mask);
	}
	return stated;
}

// Without generations, ZGC's colours are above the address.
INLINE bool same_object(struct config *config, u64 a, u64 b) { return config->generational ? a == b : (a ^ b) << 22 == 0; }

INLINE bool is_readable(u64 address)
{
	u8 byte;
	return bpf_probe_read_user(&byte, 1, address) == 0;
}

// paged_in returns the address of some bytes in that one of ZGC's three mappings which has their pages, as BPF cannot
// take a page fault.
INLINE u64 paged_in(struct config *config, u64 address, u64 length)
{
	u64 mask = config->forwarding.offset_mask;
	for (int colour = 0; colour < 3 && mask && !config->generational; colour++) {
		u64 alias = ((mask + 1) << (2 - colour)) + (address & mask);
		if (is_readable(alias) && is_readable(alias + length - 1))
			return alias;
	}
	return address;
}

// is_current is false of the old copy of an object that a collector has moved, whose mark word says so.
INLINE bool is_current(u64 object) { return is_pointer(object) && (user_u8(object) & 3) != 3; }

static long step(u32 index, struct walk *w)
{
	struct config *config = CONFIG(w->capture, struct config);
	struct state *s = STATE(w->capture, struct state);
	if (s->next < s->end) {
		u64 length = MIN(s->end - s->next, MAX_ENTRY_BYTES);
		if (!emit_user(w, ENTRY_FRAMES, paged_in(config, s->next, length), length))
			return LOOP_END;
		s->next += MAX_ENTRY_BYTES;
		return LOOP_ON;
	}
	u64 chunk = address_of(config, s->chunk);
	s->whole = !chunk;
	if (!is_current(chunk))
		return LOOP_END;
	// ZGC works while the thread runs, so the chunk must be seen to know its continuation.
	if (config->bad_mask) {
		u64 owner = load(config, chunk + config->owner);
		if (!same_object(config, stated_address(config, owner), s->continuation) &&
		    !same_object(config, address_of(config, owner), s->continuation))
			return LOOP_END;
	}
	s->chunk = load(config, chunk + config->parent);

	u64 words = user_u32(chunk + config->size), sp = user_u32(chunk + config->sp);
	u64 bottom = config->bottom ? user_u32(chunk + config->bottom) : words - user_u32(chunk + config->argument_size);
	if (!words || !sp || !bottom)
		return LOOP_END; // it could not be read, and must not pass for empty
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
	u64 thread = config->thread_slot ? user_u64(c->thread_pointer + config->thread_slot) : REGISTER(c, r15, x[28]);
	if (!is_pointer(thread))
		return verdict(c);
	// The entry is in a frame of this thread. The JVM's own threads have something else there.
	u64 entry = user_u64(thread + config->entry);
	if (entry < c->sp || entry >= user_u64(thread + config->stack_base))
		return verdict(c);

	begin_walk(&w, TAG);
	EMIT(&w, ENTRY_CARRIER, entry);
	u64 continuation = user_u64(entry + CONTINUATION_IN_ENTRY);
	// With generations, a reference on the stack has no colour, and another object may have taken its place by now.
	if (!config->generational)
		continuation = address_of(config, continuation);
	if (user_u8(config->in_pause) || !is_current(continuation) || user_u8(continuation + config->mounted) != 1)
		return end_walk(&w, false);
	struct state *s = STATE(c, struct state);
	*s = (struct state){ .continuation = continuation };
	s->chunk = load(config, continuation + config->tail);
	bpf_loop(c->budget > 0 ? MAX_STEPS : MAX_STEPS / 8, step, &w, 0);
	return end_walk(&w, s->whole);
}
