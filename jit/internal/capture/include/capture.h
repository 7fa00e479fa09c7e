// What the program on a counter's event shares with the walkers that it calls: the state of the sample in hand, and the
// writing of side records. Those go into the sample's ring, just before the sample.
#pragma once
#include "bpf.h"

// The start of struct pt_regs. One object serves both architectures, and the daemon says which it runs on.
union registers {
	struct { u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, cs, flags, sp, ss; } amd64;
	struct { u64 x[31], sp, pc; } arm64;
};

// REGISTER is the register that has one use on both architectures, as in REGISTER(c, bp, x[29]).
#define REGISTER(c, on_amd64, on_arm64) ((c)->is_arm64 ? (c)->user.arm64.on_arm64 : (c)->user.amd64.on_amd64)

// PAGE_BYTES is the smallest size of a page.
enum { PAGE_BYTES = 4096, RECORD_BYTES = 7 * PAGE_BYTES };

// The parts of a capture. Each may take several records.
enum part { PART_STACK, PART_GOROUTINE, PART_WALKED };

// SIDE_MARK lies where a sample has the upper half of its period or of its chain's length.
#define SIDE_MARK 0x80000000u

// A side record, from mark on. collector/internal/bpf/capture.go reads it.
struct record {
	u32 unsent; // the kernel puts the size of the rest here
	u32 mark;   // SIDE_MARK, and the record's number within its capture
	u32 part;
	u32 length; // of data
	u64 offset; // of data within the part
	u64 sp;
	u64 written; // see struct ring
	u64 goroutine_pc, goroutine_sp, goroutine_lr;
	u8 data[RECORD_BYTES];
};

enum { CONFIG_BYTES = 240 };

// A process that has a walker. collector/internal/bpf/walkers.go writes it.
struct process {
	u32 walker, program; // see runs_program
	u64 salt; // changes when the daemon forgets what it has been told
	u8 config[CONFIG_BYTES];
};

// The state of the sample in hand. Each CPU has one for tracepoints and one for other events, since on recent kernels the
// program of a system call's tracepoint can be interrupted, and preempted.
struct capture {
	u64 users;
	u64 is_arm64;
	union registers user;
	u64 sp;
	// The base of FS, or TPIDR_EL0. The kernel learns of the latter only when the thread leaves a CPU, so a program's
	// first thread has an outdated one until then.
	u64 thread_pointer;
	u32 pid, sink;
	u32 may_drop; // the program's result decides whether the sample is taken
	s32 failed;   // the error of a record that could not be written
	u64 room;     // the bytes that the walker may still write
	u64 reserved; // of that, those that are for frames and not for descriptions
	s64 budget;   // the bytes of work that this CPU may still do beyond what every sample gets
	u64 budget_time;
	struct process process;
	u64 walker_state[128];
	struct record record;
};

struct {
	NUMBER(type, MAP_PERCPU_ARRAY);
	NUMBER(max_entries, 1);
	TYPE(key, u32);
	TYPE(value, struct capture);
} captures SECTION(".maps");

// For each ring of each counter, an event that writes to it.
struct {
	NUMBER(type, MAP_PERF_EVENT_ARRAY);
	TYPE(key, u32);
	TYPE(value, u32);
} sinks SECTION(".maps");

// The state of every bpf_loop, which has at most 4,096 steps. collector/internal/bpf/loops.go relies on both.
struct walk {
	void *context;
	struct capture *capture;
};

#define STATE(c, type) ({ _Static_assert(sizeof(type) <= sizeof (c)->walker_state, "too large"); (type *)(c)->walker_state; })

INLINE struct capture *this_capture(void)
{
	u32 only = 0;
	return bpf_map_lookup_elem(&captures, &only);
}

// Before Linux 5.12, the only atomic operation is an addition with no result.
INLINE void release_capture(struct capture *c) { __sync_fetch_and_add(&c->users, -1); }

INLINE bool acquire_capture(struct capture *c)
{
	__sync_fetch_and_add(&c->users, 1);
	if (*(volatile u64 *)&c->users == 1)
		return true;
	release_capture(c);
	return false;
}

// flush writes the record, and begins the next one of the same part.
INLINE void flush(void *context, struct capture *c)
{
	u64 length = c->record.length;
	if (length > RECORD_BYTES)
		return;
	u64 header = sizeof c->record - RECORD_BYTES - sizeof c->record.unsent;
	if (!c->failed)
		c->failed = bpf_perf_event_output(context, &sinks, c->sink, &c->record.mark, header + length);
	c->record.mark++;
	c->record.offset += length;
	c->record.length = 0;
}

INLINE void begin_part(struct capture *c, enum part part)
{
	c->record.part = part;
	c->record.offset = 0;
	c->record.length = 0;
}

// verdict is the program's result, and frees the state. If the ring was full, the sample goes too: the kernel has counted one loss.
INLINE int verdict(struct capture *c)
{
	enum { ENOSPC = 28 };
	int keep = !(c->failed == -ENOSPC && c->may_drop);
	release_capture(c);
	return keep;
}

// is_pointer spares a read that would fault, which takes twenty times as long as one that does not.
INLINE bool is_pointer(u64 word) { return word >= PAGE_BYTES && word >> 48 == 0; }

// code_address takes arm64's pointer authentication code off a return address.
INLINE u64 code_address(const struct capture *c, u64 word) { return c->is_arm64 ? word << 16 >> 16 : word; }

// is_own_thread reports whether an id is what pthread_self returns to the sampled thread. That is the address of its
// descriptor, which starts at the thread pointer on x86-64, and ends there on arm64.
INLINE bool is_own_thread(const struct capture *c, u64 id)
{
	enum { MAX_DESCRIPTOR_BYTES = 2560 };
	return c->thread_pointer - id <= (c->is_arm64 ? MAX_DESCRIPTOR_BYTES : 0);
}

// These return 0 if the process's memory cannot be read.
#define DEFINE_USER_READ(type)                                        \
	INLINE type user_##type(u64 address)                          \
	{                                                             \
		type value;                                           \
		bpf_probe_read_user(&value, sizeof value, address);   \
		return value;                                         \
	}
DEFINE_USER_READ(u8)
DEFINE_USER_READ(u16)
DEFINE_USER_READ(u32)
DEFINE_USER_READ(u64)
