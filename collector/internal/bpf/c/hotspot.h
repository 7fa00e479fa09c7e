// HotSpot allocates from a buffer of each thread's own (a TLAB) with no call. It reports only an object that does not fit
// in what is left, which it then puts outside the buffer or into a new one. Such an object was chosen by its size, so it
// stands for the unseen bytes before it: as many of them as it could have been among.
#pragma once
#include "memory.h"

// HotSpot gives up a buffer once less than this share of it is left (-XX:TLABRefillWasteFraction).
enum { TLAB_WASTE_FRACTION = 64 };

INLINE u64 excess(u64 a, u64 b) { return a > b ? a - b : 0; }

// bytes_behind returns what an object stands for. tlab_bytes is 0 for one outside a buffer. allocated is the thread's own
// count, which leaves out its present buffer.
INLINE u64 bytes_behind(struct thread *t, u32 window, u64 bytes, u64 tlab_bytes, u64 allocated)
{
	if (t->tlab.window != window) { // counting begins with the next buffer
		t->tlab.unaccounted = t->tlab.last = 0;
		t->tlab.counted = t->tlab.most = allocated;
		if (!tlab_bytes)
			return bytes;
		t->tlab.window = window;
	}
	u64 among = excess(t->tlab.unaccounted, bytes), unseen = among;
	t->tlab.unaccounted -= among;
	// Large objects that miss one after another are so common that the last to fit was likely one too. The factor is
	// the one with the least error in a simulation, over all sizes and shares.
	if (!among)
		unseen = MIN(t->tlab.last, t->tlab.unaccounted * 5 / 8);
	t->tlab.last = among;
	if (tlab_bytes) {
		// JDK 8's first compiler takes some buffers with no report. Nothing tells what was in those.
		t->tlab.counted += excess(allocated, t->tlab.most);
		// Now the true total is known. What large objects could not stand for goes to the next small one.
		u64 owed = excess(allocated, t->tlab.counted);
		unseen = bytes <= t->tlab.bytes / TLAB_WASTE_FRACTION ? owed : MIN(owed, unseen);
		t->tlab.unaccounted = excess(tlab_bytes - bytes, excess(t->tlab.counted, allocated));
		t->tlab.bytes = tlab_bytes;
		t->tlab.last = 0;
	}
	t->tlab.most = tlab_bytes ? allocated + tlab_bytes : t->tlab.most + bytes;
	t->tlab.counted += bytes + unseen;
	return bytes + unseen;
}

// new_object has the operands: class, bytes, thread, and the bytes of a new buffer.
INLINE void new_object(struct hit *hit)
{
	struct account *a = hit->account;
	struct thread *t = a->scale ? this_thread() : 0;
	if (!t)
		return;
	struct birth *birth = &t->birth;
	u64 allocated = word_at(operand(hit, 2, 0) + a->hotspot.thread_allocated);
	u64 value = weigh(hit, bytes_behind(t, a->window, operand(hit, 1, 0), operand(hit, 3, 0), allocated));
	if (!value)
		return;
	u64 symbol = word_at(operand(hit, 0, 0) + a->hotspot.class_name);
	u64 length = MIN((u16)word_at(symbol + a->hotspot.symbol_length), CLASS_BYTES);
	OPAQUE(length);
	if (length > CLASS_BYTES || bpf_probe_read_user(birth->class, length, symbol + a->hotspot.symbol_body))
		length = 0;
	birth->value = value;
	birth->moment = IN_JVM;
	birth->is_mapping = false;
	birth->class_length = length;
	born(hit, birth);
}
