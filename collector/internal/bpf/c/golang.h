// Go allocates from spans of 8 KiB or more, with no call for each object that is rare enough to probe. So the first object
// in a span that a P has just taken stands for all the room in it, and a sampled object is freed when a sweep finds it
// unmarked. Each probe is on a call whose argument is the span: a return probe would break Go's stacks.
#pragma once
#include "memory.h"

enum { GO_PAGE_BYTES = 8192, GO_MOST_OBJECTS = 1024, GO_SAMPLES_PER_SPAN = 15, MAP_LRU_HASH = 9, ONLY_IF_NEW = 1 };

// What is needed of a runtime.mspan.
struct span {
	u64 start, object_bytes, alloc_bits;
	u16 objects, allocated, first_unused;
	u8 class;
};

// The indexes of a span's objects that have been sampled, and were alive at its last sweep.
struct sampled {
	u16 count, indexes[GO_SAMPLES_PER_SPAN];
};

// By the span's start. Only the P that has a span, or the thread that sweeps it, touches its entry.
struct {
	NUMBER(type, MAP_HASH);
	NUMBER(map_flags, MAP_NO_PREALLOC);
	NUMBER(max_entries, MAX_BLOCKS);
	TYPE(key, struct block);
	TYPE(value, struct sampled);
} go_spans SECTION(".maps");

// By size class, the bytes that have been counted but were never used. Each collection takes all spans from the Ps, so
// without this a class that is seldom used would count a whole span each time.
struct {
	NUMBER(type, MAP_LRU_HASH);
	NUMBER(max_entries, 8192);
	TYPE(key, struct block);
	TYPE(value, s64);
} go_unused SECTION(".maps");

// read_span fails if the fields do not fit together, as they would not in a layout that it does not know.
INLINE bool read_span(struct hit *hit, struct span *s)
{
	struct { u64 links[3], start, pages, free_list, rest[9]; } raw;
	if (bpf_probe_read_user(&raw, sizeof raw, operand(hit, 0, 0)))
		return false;
	// Go 1.22 made freeindex and nelems short, which moved the later fields up by a word.
	u16 objects = raw.rest[0] >> 16;
	u64 counts = objects ? raw.rest[6] : raw.rest[7];
	*s = (struct span){
		.start = raw.start,
		.object_bytes = objects ? raw.rest[7] : raw.rest[8],
		.alloc_bits = objects ? raw.rest[2] : raw.rest[3],
		.objects = objects ? objects : raw.rest[1],
		.allocated = counts,
		.first_unused = raw.rest[0],
		.class = counts >> 16,
	};
	u64 used = s->objects * s->object_bytes, room = raw.pages * GO_PAGE_BYTES;
	if (s->objects <= GO_MOST_OBJECTS && s->allocated <= s->objects && used <= room && used > room / 2)
		return true;
	hit->account->go_misread = true;
	return false;
}

INLINE u64 free_bytes(struct span *s) { return (u64)(s->objects - s->allocated) * s->object_bytes; }

// alloc_word returns the bits of the 64 objects around one. Those that are set survived the last sweep.
INLINE u64 alloc_word(struct span *s, u64 index) { return word_at(s->alloc_bits + index / 64 * 8); }

// next_object returns the index that the allocator is about to use.
INLINE u64 next_object(struct span *s)
{
	u64 index = s->first_unused, free = ~alloc_word(s, index) >> index % 64;
	for (int words = GO_MOST_OBJECTS / 64; !free && words; words--) {
		index = (index | 63) + 1;
		free = ~alloc_word(s, index);
	}
	// This counts the trailing zeros with no branch, each of which would double the verifier's work.
	u64 n = (free & -free) - 1;
	n -= n >> 1 & 0x5555555555555555;
	n = (n & 0x3333333333333333) + (n >> 2 & 0x3333333333333333);
	return index + ((n + (n >> 4) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}

INLINE bool follow_object(struct hit *hit, struct span *s, u64 index)
{
	struct block key = block_at(hit, s->start);
	struct sampled none = {};
	bpf_map_update_elem(&go_spans, &key, &none, ONLY_IF_NEW);
	struct sampled *sampled = bpf_map_lookup_elem(&go_spans, &key);
	u64 count = sampled ? sampled->count : GO_SAMPLES_PER_SPAN;
	OPAQUE(count);
	if (!sampled || count >= GO_SAMPLES_PER_SPAN)
		return false;
	sampled->indexes[count] = index;
	sampled->count = count + 1;
	return true;
}

// span_taken is for a span that is about to give its first object. That of a large object has no other.
INLINE void span_taken(struct hit *hit)
{
	struct span s;
	if (!hit->account->scale || !read_span(hit, &s))
		return;
	struct block class = block_at(hit, s.class);
	s64 bytes = free_bytes(&s), *unused = bpf_map_lookup_elem(&go_unused, &class), repaid = unused ? MIN(*unused, bytes) : 0;
	if (unused && repaid > 0) {
		__sync_fetch_and_add(unused, -repaid);
		bytes -= repaid;
	}
	u64 value = weigh(hit, bytes);
	struct thread *t = value ? this_thread() : 0;
	if (!t)
		return;
	u64 index = next_object(&s);
	if (settings.is_heap && !follow_object(hit, &s, index)) {
		__sync_fetch_and_add(&shared.unsampled, 1);
		return;
	}
	struct birth *birth = &t->birth;
	birth->address = s.start + index * s.object_bytes;
	birth->bytes = s.object_bytes;
	birth->value = value;
	birth->moment = IN_GO;
	birth->is_mapping = false;
	birth->class_length = 0;
	born(hit, birth);
}

// span_released is for a span that a P gives up before it is full.
INLINE void span_released(struct hit *hit)
{
	struct span s;
	if (!hit->account->scale || !read_span(hit, &s))
		return;
	struct block class = block_at(hit, s.class);
	s64 bytes = free_bytes(&s), *unused = bpf_map_lookup_elem(&go_unused, &class);
	if (unused)
		__sync_fetch_and_add(unused, bytes);
	else
		bpf_map_update_elem(&go_unused, &class, &bytes, ONLY_IF_NEW);
}

// span_swept is for a span whose marks have just become its bits of allocation.
INLINE void span_swept(struct hit *hit)
{
	struct span s;
	if (!read_span(hit, &s))
		return;
	struct block key = block_at(hit, s.start);
	struct sampled *sampled = bpf_map_lookup_elem(&go_spans, &key);
	if (!sampled)
		return;
	u64 count = sampled->count, kept = 0;
	for (u64 i = 0; i < GO_SAMPLES_PER_SPAN && i < count; i++) {
		u64 index = sampled->indexes[i];
		if (alloc_word(&s, index) >> index % 64 & 1)
			sampled->indexes[kept++] = index;
		else
			freed(hit, s.start + index * s.object_bytes);
	}
	if (!(sampled->count = kept))
		bpf_map_delete_elem(&go_spans, &key);
}
