// What the probes of all allocators share: their operands, the choice of samples, and the records of births and frees.
#pragma once
#include "bpf.h"

enum { MAP_TASK_STORAGE = 29, MAP_NO_PREALLOC = 1, STORAGE_CREATE = 1, RINGBUF_NO_WAKEUP = 1, RINGBUF_UNREAD = 0 };

static long (*const bpf_map_update_elem)(void *map, const void *key, const void *value, u64 flags) = (void *)2;
static long (*const bpf_map_delete_elem)(void *map, const void *key) = (void *)3;
static u32 (*const bpf_get_prandom_u32)(void) = (void *)7;
static u64 (*const bpf_ringbuf_query)(void *ring, u64 what) = (void *)134;
static void *(*const bpf_task_storage_get)(void *map, void *task, void *value, u64 flags) = (void *)156;
static u64 (*const bpf_get_attach_cookie)(void *context) = (void *)174;
static long (*const bpf_find_vma)(void *task, u64 address, void *visit, void *state, u64 flags) = (void *)180;

// memory.go writes these before it loads the programs.
const volatile struct {
	u32 period; // the mean distance between samples, in bytes
	u32 is_heap, is_arm64;
	u32 task_exec_id, vma_file; // offsets in the kernel's structures
} settings;

// What the daemon and the programs both use while they run. Times are in nanoseconds.
struct shared {
	u64 hit_time, step_time, return_time; // what a probe costs
	u64 unsampled;                        // blocks that were chosen, and for which there was no room
	u64 lost_unmap_at;
	u64 last_id;
} shared;

// A probe's cookie.
struct probe {
	u8 role;
	u8 stepped;     // the kernel single-steps its instruction
	u8 operands[4]; // each an index into struct pt_regs, or ABSENT
	u16 account;
};

enum { ABSENT = 0xff, ACCOUNTS = 1024, WHOLE = 256 };

// One probed process. account.go has the same.
struct account {
	u32 pid;    // in the daemon's namespace
	u32 scale;  // of each sample's value, over WHOLE; 0 while allocations are not watched
	u32 window; // changes whenever probes may have been missing
	u32 exec_id; // of the program that allocated last
	u64 spent;  // nanoseconds in probes
	u64 frees;
	struct { u16 class_name, symbol_length, symbol_body, thread_allocated; } hotspot; // offsets
	u64 has_mappings; // one has been sampled
	u64 go_misread;   // a span has not been as golang.h expects
	u64 padding;      // to a cache line
};

struct {
	NUMBER(type, MAP_ARRAY);
	NUMBER(map_flags, MAP_MMAPABLE);
	NUMBER(max_entries, ACCOUNTS);
	TYPE(key, u32);
	TYPE(value, struct account);
} accounts SECTION(".maps");

// Where a sample was taken.
enum moment { AFTER_RETURN, AT_EXIT, IN_JVM, IN_GO };

enum { CLASS_BYTES = 216 };

// The raw data of a sample. births.go reads it.
struct birth {
	u64 id; // under heap, of a block that is not a mapping
	u64 address, bytes, value;
	u8 moment, is_mapping;
	u8 class_length;
	u8 padding[5];
	u8 class[CLASS_BYTES];
};

struct thread {
	// The outermost call of an allocator that is in progress.
	struct {
		u64 sp; // 0 if there is none
		u64 out; // where it stores its result, if it does not return it
		u32 window, nested, may_throw;
	} call;
	// A Java thread's allocation buffer. See hotspot.h.
	struct {
		u64 bytes;
		u64 unaccounted;   // the room that was left after the bytes that objects stand for
		u64 last;          // what the latest object took of that
		u64 counted, most; // in the thread's own count: what objects stand for, and where it is once the buffer is full
		u32 window;
	} tlab;
	struct birth birth;
};

struct {
	NUMBER(type, MAP_TASK_STORAGE);
	NUMBER(map_flags, MAP_NO_PREALLOC);
	TYPE(key, s32);
	TYPE(value, struct thread);
} threads SECTION(".maps");

struct block {
	u32 pid, exec_id;
	u64 address;
};

// A free, or with bytes an munmap.
struct release {
	u64 time, pid, id_or_address, bytes;
};

// The ring always has room for the frees of all live blocks, so none is ever lost: nothing is born, and no munmap is
// recorded, while more than SPARE_BYTES are unread.
enum { MAX_BLOCKS = 1 << 16, RING_BYTES = 4 << 20, SPARE_BYTES = 1 << 20 };
_Static_assert(MAX_BLOCKS * (sizeof(struct release) + 8) + SPARE_BYTES < RING_BYTES * 15 / 16, "the ring is too small");

// The id of each sampled block that is alive.
struct {
	NUMBER(type, MAP_HASH);
	NUMBER(map_flags, MAP_NO_PREALLOC);
	NUMBER(max_entries, MAX_BLOCKS);
	TYPE(key, struct block);
	TYPE(value, u64);
} blocks SECTION(".maps");

struct {
	NUMBER(type, MAP_RINGBUF);
	NUMBER(max_entries, RING_BYTES);
} releases SECTION(".maps");

// The counter's event on each CPU.
struct {
	NUMBER(type, MAP_PERF_EVENT_ARRAY);
	TYPE(key, u32);
	TYPE(value, u32);
} outputs SECTION(".maps");

// The program of sample.bpf.c, unless the counter copies no stacks.
struct {
	NUMBER(type, MAP_PROG_ARRAY);
	NUMBER(max_entries, 1);
	TYPE(key, u32);
	TYPE(value, u32);
} capturer SECTION(".maps");

// A hit of a probe.
struct hit {
	void *context;
	struct account *account;
	struct probe probe;
};

INLINE bool begin_hit(struct hit *hit, void *context)
{
	*(u64 *)&hit->probe = bpf_get_attach_cookie(context);
	u32 index = hit->probe.account;
	hit->context = context;
	hit->account = bpf_map_lookup_elem(&accounts, &index);
	return hit->account != 0;
}

// charge writes only now and then, and more each time, so that threads do not fight over the account.
INLINE void charge(struct hit *hit, u64 time, bool is_free)
{
	enum { ONE_IN = 16 };
	if (bpf_get_prandom_u32() % ONE_IN)
		return;
	__sync_fetch_and_add(&hit->account->spent, ONE_IN * time);
	if (is_free)
		__sync_fetch_and_add(&hit->account->frees, ONE_IN);
}

INLINE u64 word_at(u64 address)
{
	u64 word;
	bpf_probe_read_user(&word, sizeof word, address);
	return word;
}

INLINE u64 read_register(struct hit *hit, u64 index)
{
	u64 value, registers = (u64)hit->context;
	OPAQUE(registers);
	bpf_probe_read_kernel(&value, sizeof value, registers + 8 * index);
	return value;
}

INLINE u64 operand(struct hit *hit, int i, u64 if_absent)
{
	u8 index = hit->probe.operands[i];
	return index == ABSENT ? if_absent : read_register(hit, index);
}

INLINE u64 stack_pointer(struct hit *hit) { return read_register(hit, settings.is_arm64 ? 31 : 19); }

INLINE struct thread *this_thread(void) { return bpf_task_storage_get(&threads, bpf_get_current_task_btf(), 0, STORAGE_CREATE); }

// weigh chooses an allocation with a chance of bytes over the period. It returns the bytes that a chosen one stands for,
// and otherwise 0.
INLINE u64 weigh(struct hit *hit, u64 bytes)
{
	u64 period = settings.period;
	if (bpf_get_prandom_u32() * period >> 32 >= bytes)
		return 0;
	return (bytes > period ? bytes : period) * hit->account->scale / WHOLE;
}

INLINE struct block block_at(struct hit *hit, u64 address)
{
	struct block block = {hit->account->pid, 0, address};
	bpf_probe_read_kernel(&block.exec_id, sizeof block.exec_id, bpf_get_current_task() + settings.task_exec_id);
	return block;
}

INLINE bool has_spare_room(void) { return bpf_ringbuf_query(&releases, RINGBUF_UNREAD) < SPARE_BYTES; }

INLINE void write_release(struct hit *hit, u64 id_or_address, u64 bytes)
{
	struct release release = {bpf_ktime_get_ns(), hit->account->pid, id_or_address, bytes};
	bpf_ringbuf_output(&releases, &release, sizeof release, RINGBUF_NO_WAKEUP);
}

// freed ends the block at an address, if that was sampled. It must come before the address can be used again.
INLINE void freed(struct hit *hit, u64 address)
{
	if (!settings.is_heap || !address)
		return;
	struct block block = block_at(hit, address);
	u64 *id = bpf_map_lookup_elem(&blocks, &block);
	if (id) {
		write_release(hit, *id, 0);
		bpf_map_delete_elem(&blocks, &block);
	}
}

// capture_stack is a function of its own, since a tail call replaces only the function that makes it.
static __attribute__((noinline)) int capture_stack(void *context)
{
	bpf_tail_call(context, &capturer, 0);
	int keep = true;
	OPAQUE(keep);
	return keep;
}

// born writes a sample, with the stack of the hit. The caller has filled in all of the birth but its id.
INLINE void born(struct hit *hit, struct birth *birth)
{
	const u64 this_cpu = 0xffffffff;
	u64 start = bpf_ktime_get_ns();
	struct block block = block_at(hit, birth->address);
	bool is_kept = settings.is_heap && !birth->is_mapping;
	if (is_kept) {
		freed(hit, birth->address); // by a way that has no probe
		birth->id = __sync_fetch_and_add(&shared.last_id, 1);
		hit->account->exec_id = block.exec_id;
		if (!has_spare_room() || bpf_map_update_elem(&blocks, &block, &birth->id, 0)) {
			__sync_fetch_and_add(&shared.unsampled, 1);
			return;
		}
	}
	u64 length = sizeof *birth - CLASS_BYTES + MIN(birth->class_length, CLASS_BYTES);
	// If the ring is full, the kernel counts the loss.
	bool written = capture_stack(hit->context) && !bpf_perf_event_output(hit->context, &outputs, this_cpu, birth, length);
	if (is_kept && !written)
		bpf_map_delete_elem(&blocks, &block);
	__sync_fetch_and_add(&hit->account->spent, bpf_ktime_get_ns() - start);
}
