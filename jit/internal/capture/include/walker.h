// What a runtime's walker is written against. A walker is the one program of its object file. It runs at each sample of
// a process, once the stack has been copied, and writes entries, which package capture reads.
//
// A walker should keep its variables in the capture's walker_state. The verifier does not follow values there, so it
// checks a loop once.
#pragma once
#include "capture.h"

// MAX_FRAMES bounds a walk. Once a CPU has spent its budget, the bound is FEW_FRAMES.
enum { MAX_FRAMES = 2048, FEW_FRAMES = 128, BUDGET_PER_FRAME = 512 };

// The kinds of entry that all walkers share. A walker numbers its own from ENTRY_OWN.
enum { ENTRY_BEGIN = 1, ENTRY_END, ENTRY_ABSENT, ENTRY_OWN = 16 };

enum { MAX_ENTRY_BYTES = 8192, KNOWN_SLOTS = 1 << 16 };

struct entry {
	u32 kind, length;
};

// The ids whose descriptions the daemon has, each in one slot. A collision costs only another description.
struct {
	NUMBER(type, MAP_ARRAY);
	NUMBER(map_flags, MAP_MMAPABLE);
	NUMBER(max_entries, KNOWN_SLOTS);
	TYPE(key, u32);
	TYPE(value, u64);
} known SECTION(".maps");

#define CONFIG(c, type) ({ _Static_assert(sizeof(type) <= CONFIG_BYTES, "too large"); (type *)(c)->process.config; })

// mix adds a word to a hash, which must not be a plain number or address. collector/internal/bpf/walkers.go has the same.
INLINE u64 mix(u64 hash, u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ull;
	return hash ^ hash >> 32;
}

// next_entry returns room for the largest entry, or 0 if length bytes are more than the walker may still write.
INLINE struct entry *next_entry(struct walk *w, u64 length)
{
	struct capture *c = w->capture;
	const u64 last_start = RECORD_BYTES - MAX_ENTRY_BYTES - sizeof(struct entry);
	if (c->failed || c->room < length + 2 * sizeof(struct entry))
		return 0;
	if (c->record.length > last_start)
		flush(w->context, c);
	u64 start = c->record.length;
	OPAQUE(start);
	return start <= last_start ? (struct entry *)(c->record.data + start) : 0;
}

INLINE void commit_entry(struct capture *c, struct entry *entry, u32 kind, u32 length)
{
	u32 padded = sizeof *entry + (length + 7 & ~7);
	entry->kind = kind;
	entry->length = length;
	c->record.length += padded;
	c->room -= padded;
}

// EMIT writes an entry that holds a variable, and reports whether there was room.
#define EMIT(w, kind, variable)                                                         \
	({                                                                              \
		struct entry *entry_ = next_entry(w, sizeof(variable));                 \
		if (entry_) {                                                           \
			*(typeof(variable) *)(entry_ + 1) = (variable);                 \
			commit_entry((w)->capture, entry_, kind, sizeof(variable));     \
		}                                                                       \
		entry_ != 0;                                                            \
	})

// report_absent is for memory that should be there, and could not be read. BPF cannot page it in, so the daemon does.
INLINE void report_absent(struct walk *w, u64 address) { EMIT(w, ENTRY_ABSENT, address); }

// emit_user writes an entry that holds the process's memory, cut to MAX_ENTRY_BYTES. It reports whether it did.
INLINE bool emit_user(struct walk *w, u32 kind, u64 address, u64 length)
{
	length = MIN(length, MAX_ENTRY_BYTES);
	struct entry *entry = next_entry(w, length);
	if (!entry)
		return false;
	if (bpf_probe_read_user(entry + 1, AT_MOST(length, MAX_ENTRY_BYTES), address)) {
		report_absent(w, address);
		report_absent(w, address + length - 1);
		return false;
	}
	commit_entry(w->capture, entry, kind, length);
	return true;
}

// needs_description reports whether the daemon has yet to be told what an id stands for. An id must change whenever
// what it stands for does, as when another function is made at the same address. With little room left, it is false.
INLINE bool needs_description(struct capture *c, u64 id)
{
	u64 key = mix(mix(c->process.salt, c->pid), id);
	u32 slot = key % KNOWN_SLOTS;
	u64 *held = bpf_map_lookup_elem(&known, &slot);
	return held && *held != key && c->room > c->reserved;
}

// begin_walk writes the first entry. The tag is the runtime's own, and tells its entries from another's.
INLINE void begin_walk(struct walk *w, u64 tag)
{
	begin_part(w->capture, PART_WALKED);
	EMIT(w, ENTRY_BEGIN, tag);
}

// each_frame calls step(index, walk) until it returns LOOP_END, or the bound on frames is reached.
INLINE void each_frame(struct walk *w, void *step)
{
	long frames = bpf_loop(w->capture->budget > 0 ? MAX_FRAMES : FEW_FRAMES, step, w, 0);
	if (frames > FEW_FRAMES)
		w->capture->budget -= (frames - FEW_FRAMES) * BUDGET_PER_FRAME;
}

// end_walk returns the program's result. whole says that the walk has reached the outermost frame.
INLINE int end_walk(struct walk *w, bool whole)
{
	u64 nothing = 0;
	if (whole)
		EMIT(w, ENTRY_END, nothing);
	flush(w->context, w->capture);
	return verdict(w->capture);
}
