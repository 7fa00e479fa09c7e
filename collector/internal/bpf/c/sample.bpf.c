// The program on a counter's event. It copies the live part of the thread's stack, and then calls the walker of the
// process's runtime, if it has one.
#include "capture.h"

// Where the kernel's structures have their members. offsets.go finds them in its BTF.
struct offsets {
	u32 task_mm, task_parent, task_leader, task_pid, task_exec_id, task_thread_pointer;
	u32 task_perf_contexts, task_perf_context_count;
	u32 mm_start_stack, pid_level, pid_numbers, namespace_inode;
	u32 vma_file, task_stack;
};

// Whom a tracepoint's program is for. The kernel runs it for every task, whatever the event's target.
enum scope { SCOPE_ALL, SCOPE_CGROUP, SCOPE_TASKS };

// program.go writes these before it loads the program.
const volatile struct {
	struct offsets offsets;
	u64 cgroup;
	u32 pid_namespace; // the daemon's
	u32 scope, may_drop;
	u32 most_bytes;    // of a stack whose top is known
	u32 blind_bytes;   // of any other stack
	u32 granted_bytes; // whatever the budget
	u32 least_bytes;   // however full the ring
	u32 is_arm64;
	u32 stack_bytes; // of a task's kernel stack, if there is no bpf_task_pt_regs
} settings;

// One CPU's ring.
struct ring {
	u32 sink;
	u32 bytes; // 0 while the counter is stopped
	// written counts the bytes of the captures, and each record carries it. The daemon sets read to the last that it saw.
	u64 written, read;
	u64 countdown;  // the samples until the daemon is woken; 0 for never
	u64 crowded;    // the samples that got only least_bytes
	u64 padding[3]; // to a cache line
};

struct {
	NUMBER(type, MAP_ARRAY);
	NUMBER(map_flags, MAP_MMAPABLE);
	TYPE(key, u32);
	TYPE(value, struct ring);
} rings SECTION(".maps");

struct {
	NUMBER(type, MAP_HASH);
	NUMBER(max_entries, 4096);
	TYPE(key, u32);
	TYPE(value, struct process);
} processes SECTION(".maps");

// Its one value is 0 under jit=off.
struct {
	NUMBER(type, MAP_ARRAY);
	NUMBER(map_flags, MAP_MMAPABLE);
	NUMBER(max_entries, 1);
	TYPE(key, u32);
	TYPE(value, u64);
} walking SECTION(".maps");

struct {
	NUMBER(type, MAP_PROG_ARRAY);
	NUMBER(max_entries, 16);
	TYPE(key, u32);
	TYPE(value, u32);
} walkers SECTION(".maps");

enum { SAMPLED_SLOTS = 4096 };

// The processes that have been sampled, each in the slot of its id.
struct {
	NUMBER(type, MAP_ARRAY);
	NUMBER(max_entries, SAMPLED_SLOTS);
	TYPE(key, u32);
	TYPE(value, u64);
} sampled SECTION(".maps");

// A record here wakes the daemon. See notifier.go.
struct {
	NUMBER(type, MAP_RINGBUF);
} wake_ups SECTION(".maps");

// The budget grows by a byte each nanosecond.
enum { MAX_BUDGET = 16 << 20, MAX_WALKED_BYTES = 256 << 10, SAMPLE_BYTES = 1024, MAX_LEVELS = 33 };

#define KERNEL(type, base, member)                                                         \
	({                                                                                 \
		type value_;                                                               \
		bpf_probe_read_kernel(&value_, sizeof value_, (base) + settings.offsets.member); \
		value_;                                                                    \
	})

// pid_of returns a task's process id in the daemon's namespace, or 0. The helper for this fails in nested namespaces.
INLINE u32 pid_of(u64 task)
{
	u64 pid = KERNEL(u64, KERNEL(u64, task, task_leader), task_pid), deepest = KERNEL(u32, pid, pid_level);
	struct { u32 number; u64 namespace; } upid;
#pragma nounroll
	for (u64 level = 0; level < MAX_LEVELS; level++) {
		bpf_probe_read_kernel(&upid, sizeof upid, pid + settings.offsets.pid_numbers + level * sizeof upid);
		if (KERNEL(u32, upid.namespace, namespace_inode) == settings.pid_namespace)
			return upid.number;
		if (level == deepest)
			break;
	}
	return 0;
}

INLINE bool in_cgroup(void)
{
#pragma nounroll
	for (int level = 0; level < MAX_LEVELS; level++) {
		u64 id = bpf_get_current_ancestor_cgroup_id(level);
		if (id == 0 || id == settings.cgroup)
			return id != 0;
	}
	return false;
}

// in_scope may be true of more tasks than the event samples. Their records are passed over.
INLINE bool in_scope(u64 task)
{
	if (settings.scope == SCOPE_TASKS) // before Linux 6.2, a task has a context for hardware events and one for the others
		return KERNEL(u64, task + 8 * (settings.offsets.task_perf_context_count - 1), task_perf_contexts) != 0;
	return settings.scope != SCOPE_CGROUP || in_cgroup();
}

// The start of Go's runtime.g, which has been the same since Go 1.4.
struct goroutine {
	u64 low, high, guards[2], panic, defer, m, sp, pc;
};

enum { G_M = 48, M_BYTES = 1024 };

// belongs_to reads a g, and reports whether it runs on the thread m.
INLINE bool belongs_to(u64 m, u64 address, struct goroutine *g)
{
	return is_pointer(address) && !bpf_probe_read_user(g, sizeof *g, address) && g->m == m;
}

INLINE bool holds(const struct goroutine *g, u64 sp) { return g->low <= sp && sp < g->high; }

// thread_of returns the runtime.m of a g, or 0 if the address is no g's. An m starts with its own g, which points back.
INLINE u64 thread_of(u64 g)
{
	if (!is_pointer(g) || g % 8)
		return 0;
	u64 m = user_u64(g + G_M);
	if (!is_pointer(m) || m % 8)
		return 0;
	u64 g0 = user_u64(m);
	return is_pointer(g0) && user_u64(g0 + G_M) == m ? m : 0;
}

// What to copy.
struct extent {
	u64 top;           // 0 if it is not known
	u64 goroutine_top; // of the goroutine for which Go's runtime is working on the thread's own stack
};

// find_vdso_caller is for a goroutine that has borrowed the thread's stack, and saved nothing in its g. arm64's kernel
// follows frame pointers only upwards, so its chain seldom leads back.
INLINE void find_vdso_caller(struct capture *c, struct extent *extent, const struct goroutine *g)
{
	u64 fp = c->user.arm64.x[29];
	if (!holds(g, fp)) // the vdso's function has a frame
		fp = user_u64(fp);
	if (holds(g, fp)) {
		c->record.goroutine_sp = fp + 8;
		extent->goroutine_top = g->high;
	}
}

// find_go_stacks leaves the extent as it is for a thread that is not Go's.
INLINE void find_go_stacks(struct capture *c, struct extent *extent)
{
	// Go code keeps its g in a register. Assembly and C need not, and it is usually the first thread-local variable too.
	u64 address = REGISTER(c, r14, x[28]), m = thread_of(address);
	if (!m && is_pointer(c->thread_pointer))
		m = thread_of(address = user_u64(c->thread_pointer + (c->is_arm64 ? 16 : -8)));
	if (!m)
		return;
	bool started_by_go = c->is_arm64 ? !c->thread_pointer : c->thread_pointer - m < M_BYTES;
	if (started_by_go)
		extent->top = 0;
	struct goroutine g;
	u64 g0 = user_u64(m), sp = c->sp;
	if (address != g0 && belongs_to(m, address, &g) && holds(&g, sp)) {
		extent->top = g.high;
		return;
	}
	if (!belongs_to(m, g0, &g) || !holds(&g, sp))
		return;
	if (started_by_go || !extent->top) // Go only estimates the top of a C thread's stack
		extent->top = g.high;
	enum { M_CURG = 184, M_CURG_BEFORE_GO_1_25 = 192 };
	enum { G_LR = 88, G_LR_BEFORE_GO_1_25 = 96 };
	if (address != g0) {
		if (c->is_arm64 && belongs_to(m, address, &g))
			find_vdso_caller(c, extent, &g);
		return;
	}
	u64 user_g = user_u64(m + M_CURG), lr = user_g + G_LR;
	if (!belongs_to(m, user_g, &g)) {
		user_g = user_u64(m + M_CURG_BEFORE_GO_1_25);
		lr = user_g + G_LR_BEFORE_GO_1_25;
		if (!belongs_to(m, user_g, &g))
			return;
	}
	if (holds(&g, g.sp)) {
		c->record.goroutine_pc = g.pc;
		c->record.goroutine_sp = g.sp;
		c->record.goroutine_lr = c->is_arm64 ? user_u64(lr) : 0;
		extent->goroutine_top = g.high;
	}
}

// thread_top returns the top of the stack that the thread began on, if the stack pointer is near enough to be in it.
INLINE u64 thread_top(struct capture *c, u64 mm)
{
	enum { ARGUMENT_COUNT_BYTES = 16 };
	u64 top = KERNEL(u64, mm, mm_start_stack) + ARGUMENT_COUNT_BYTES, ids = bpf_get_current_pid_tgid();
	// glibc and musl put a thread's descriptor above its stack. The main thread's is elsewhere.
	if (top - c->sp > settings.most_bytes && (u32)ids != ids >> 32)
		top = c->thread_pointer;
	return top - c->sp <= settings.most_bytes ? top : 0;
}

struct copy {
	u64 start, end;
	u64 blind; // the stack may end before end does
};

static long copy_page(u32 page, struct walk *w)
{
	struct capture *c = w->capture;
	const struct copy *copy = STATE(c, struct copy);
	u64 next = (copy->start & -(u64)PAGE_BYTES) + (u64)(page + 1) * PAGE_BYTES;
	u64 from = page ? next - PAGE_BYTES : copy->start;
	if (from >= copy->end || c->failed)
		return LOOP_END;
	if (c->record.length > RECORD_BYTES - PAGE_BYTES)
		flush(w->context, c);
	u64 used = c->record.length, length = MIN(next, copy->end) - from;
	OPAQUE(used);
	OPAQUE(length);
	if (used > RECORD_BYTES - PAGE_BYTES || length > PAGE_BYTES)
		return LOOP_END;
	if (!bpf_probe_read_user(c->record.data + used, length, from)) {
		c->record.length += length;
		c->record.written += length;
		return LOOP_ON;
	}
	if (copy->blind)
		return LOOP_END;
	if (used) // a page that was never touched, within a large frame
		flush(w->context, c);
	c->record.offset += length;
	return LOOP_ON;
}

INLINE void copy_part(void *context, struct capture *c, enum part part, u64 start, u64 bytes, bool blind)
{
	struct walk w = {context, c};
	*STATE(c, struct copy) = (struct copy){start, start + bytes, blind};
	begin_part(c, part);
	bpf_loop(bytes / PAGE_BYTES + 2, copy_page, &w, 0);
	flush(context, c);
}

// grant returns how many of the wanted bytes may be copied. A cut stack is better than a lost sample, so the last quarter
// of the ring is kept for short ones. A deep one needs budget too.
INLINE u64 grant(struct capture *c, struct ring *ring, u64 wanted)
{
	s64 room = ring->bytes / 4 * 3 - (c->record.written - ring->read);
	if (wanted > settings.granted_bytes) {
		if (c->budget > 0 && (s64)wanted <= room)
			c->budget -= wanted;
		else
			wanted = settings.granted_bytes;
	}
	if ((s64)wanted <= room || wanted <= settings.least_bytes)
		return wanted;
	ring->crowded++;
	return settings.least_bytes;
}

INLINE void refill_budget(struct capture *c)
{
	u64 now = bpf_ktime_get_ns(), earned = MIN(now - c->budget_time, MAX_BUDGET);
	c->budget = MIN(c->budget + (s64)earned, MAX_BUDGET);
	c->budget_time = now;
}

INLINE void copy_stacks(void *context, struct capture *c, struct ring *ring, u64 mm)
{
	enum { SAVED_FRAME_POINTER_BYTES = 16 }; // systemstack's lies under the saved stack pointer
	struct extent extent = {thread_top(c, mm)};
	c->record.mark = SIDE_MARK;
	c->record.sp = c->sp;
	c->record.written = ring->written + SAMPLE_BYTES;
	c->record.goroutine_pc = c->record.goroutine_sp = c->record.goroutine_lr = 0;
	find_go_stacks(c, &extent);

	u64 live = extent.top - c->sp;
	bool blind = live > settings.most_bytes;
	copy_part(context, c, PART_STACK, c->sp, grant(c, ring, blind ? settings.blind_bytes : live), blind);
	if (extent.goroutine_top) {
		u64 start = c->record.goroutine_sp - SAVED_FRAME_POINTER_BYTES;
		copy_part(context, c, PART_GOROUTINE, start, grant(c, ring, MIN(extent.goroutine_top - start, settings.most_bytes)), false);
	}
	if (!c->failed)
		ring->written = c->record.written;
}

// process_of gives a forked child its parent's walker, until the daemon has seen the child.
INLINE struct process *process_of(struct capture *c, u64 task)
{
	u32 pid = c->pid;
	struct process *process = bpf_map_lookup_elem(&processes, &pid);
	if (process)
		return process;
	u64 parent = KERNEL(u64, task, task_parent);
	if (KERNEL(u64, parent, task_exec_id) != KERNEL(u64, task, task_exec_id))
		return 0;
	pid = pid_of(parent);
	return bpf_map_lookup_elem(&processes, &pid);
}

// wake_if_due has a process read while it lives. Small samples take seconds to reach a ring's watermark.
INLINE void wake_if_due(struct ring *ring, u32 pid)
{
	u32 slot = pid % SAMPLED_SLOTS;
	u64 *last = bpf_map_lookup_elem(&sampled, &slot), left = ring->countdown;
	if (left)
		ring->countdown = left - 1;
	if (last && (*last != pid || left == 1)) {
		*last = pid;
		bpf_ringbuf_output(&wake_ups, last, sizeof *last, 0);
	}
}

// runs_program is false after an exec, which the daemon learns of only later. Each exec puts the stack somewhere else.
INLINE bool runs_program(const struct process *process, u64 mm)
{
	return !process->program || process->program == (u32)KERNEL(u64, mm, mm_start_stack);
}

INLINE void read_registers(struct capture *c, u64 task)
{
	u64 bytes = settings.is_arm64 ? sizeof c->user.arm64 : sizeof c->user.amd64;
	c->is_arm64 = settings.is_arm64;
	u64 registers = settings.stack_bytes ? KERNEL(u64, task, task_stack) + settings.stack_bytes - bytes :
					       bpf_task_pt_regs(bpf_get_current_task_btf());
	bpf_probe_read_kernel(&c->user, bytes, registers);
	c->sp = REGISTER(c, sp, sp);
	c->thread_pointer = KERNEL(u64, task, task_thread_pointer);
}

SECTION("perf_event") int proffs_sample(void *context)
{
	enum { KEEP_SAMPLE = 1 };
	u32 cpu = bpf_get_smp_processor_id(), only = 0;
	struct ring *ring = bpf_map_lookup_elem(&rings, &cpu);
	struct capture *c = this_capture();
	u64 *may_walk = bpf_map_lookup_elem(&walking, &only);
	u64 task = bpf_get_current_task();
	if (!ring || !c || !may_walk || !ring->bytes || !in_scope(task))
		return KEEP_SAMPLE;
	u64 mm = KERNEL(u64, task, task_mm);
	u32 pid = mm ? pid_of(task) : 0;
	if (!pid || !acquire_capture(c))
		return KEEP_SAMPLE;

	c->pid = pid;
	read_registers(c, task);
	c->sink = ring->sink;
	c->may_drop = settings.may_drop;
	c->failed = 0;
	wake_if_due(ring, c->pid);
	refill_budget(c);
	copy_stacks(context, c, ring, mm);

	struct process *process = *may_walk && !c->failed ? process_of(c, task) : 0;
	if (process && runs_program(process, mm)) {
		c->process = *process;
		c->room = MIN(ring->bytes / 8, MAX_WALKED_BYTES);
		c->reserved = c->room / 4;
		bpf_tail_call(context, &walkers, c->process.walker);
	}
	return verdict(c);
}
