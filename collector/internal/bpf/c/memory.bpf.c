// The programs on the probes of alloc and heap. An allocation is chosen at its call, and sampled once it has succeeded.
#include "golang.h"
#include "hotspot.h"
#include "memory.h"

// What a probe is on, and its operands. memory.go has the same.
enum role {
	ROLE_ALLOCATE, // bytes, a count of those, the block to resize, where the result is stored
	ROLE_NEW,      // bytes. It may throw, so it has probes of ROLE_EXIT in place of a return probe
	ROLE_EXIT,
	ROLE_FREE,   // block
	ROLE_MAP,    // address, bytes, protection, flags
	ROLE_UNMAP,  // address, bytes
	ROLE_REMAP,  // address, bytes, new bytes
	ROLE_OBJECT, // see new_object
	// Each of these has a span of Go's.
	ROLE_SPAN_TAKEN,
	ROLE_SPAN_RELEASED,
	ROLE_SPAN_SWEPT,
};

// MAX_NESTED is more probed calls than an allocator makes within one of its own. Then it was left by a longjmp.
enum { MAX_NESTED = 32 };

// begin_call notes an allocation, unless it is a part of another.
INLINE void begin_call(struct hit *hit, u64 bytes, u64 out, bool is_mapping)
{
	struct account *a = hit->account;
	struct thread *t = a->scale ? this_thread() : 0;
	if (!t)
		return;
	u64 sp = stack_pointer(hit);
	bool nested = sp <= t->call.sp && t->call.window == a->window && ++t->call.nested < MAX_NESTED;
	// An exception leaves new unseen. So a malloc is never taken to be within one, and takes its place if it is.
	if (nested && (is_mapping || !t->call.may_throw))
		return;
	t->call.sp = sp;
	t->call.out = out;
	t->call.window = a->window;
	t->call.nested = 0;
	t->call.may_throw = hit->probe.role == ROLE_NEW;
	t->birth.bytes = bytes;
	t->birth.value = weigh(hit, bytes);
	t->birth.is_mapping = is_mapping;
}

// end_call is given the stack pointer that the returning function was called with.
INLINE void end_call(struct hit *hit, u64 sp, enum moment moment)
{
	enum { MAX_ERRNO = 4095 };
	struct thread *t = bpf_task_storage_get(&threads, bpf_get_current_task_btf(), 0, 0);
	if (!t || !t->call.sp || sp < t->call.sp || (moment == AT_EXIT && !t->call.may_throw && !t->birth.is_mapping))
		return;
	bool is_chosen = sp == t->call.sp && t->call.window == hit->account->window && t->birth.value;
	t->call.sp = 0;
	if (!is_chosen)
		return;
	u64 result = read_register(hit, settings.is_arm64 ? 0 : 10);
	if (t->call.out)
		result = (u32)result ? 0 : word_at(t->call.out);
	if (!result || result >= -(u64)MAX_ERRNO)
		return;
	if (t->birth.is_mapping)
		hit->account->has_mappings = true;
	t->birth.address = result;
	t->birth.moment = moment;
	t->birth.class_length = 0;
	born(hit, &t->birth);
}

// unmapped records every range, since the daemon alone knows which mappings are sampled.
INLINE void unmapped(struct hit *hit, u64 address, u64 bytes)
{
	if (!settings.is_heap || !hit->account->has_mappings || !bytes)
		return;
	if (has_spare_room())
		write_release(hit, address, bytes);
	else
		shared.lost_unmap_at = bpf_ktime_get_ns();
}

// map counts memory that can be used at once. The rest is a file, a thread's stack, or address space.
INLINE void map(struct hit *hit)
{
	enum { PROT_WRITE = 2, MAP_FIXED = 0x10, MAP_ANONYMOUS = 0x20, MAP_NORESERVE = 0x4000, MAP_STACK = 0x20000 };
	u64 bytes = operand(hit, 1, 0), flags = operand(hit, 3, 0);
	if (flags & MAP_FIXED)
		unmapped(hit, operand(hit, 0, 0), bytes);
	if (operand(hit, 2, 0) & PROT_WRITE && (flags & (MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK)) == MAP_ANONYMOUS)
		begin_call(hit, bytes, 0, true);
}

static long read_file(void *task, void *vma, u64 *file)
{
	bpf_probe_read_kernel(file, sizeof *file, (u64)vma + settings.vma_file);
	return 0;
}

INLINE void remap(struct hit *hit)
{
	u64 address = operand(hit, 0, 0), file = 0;
	unmapped(hit, address, operand(hit, 1, 0));
	bpf_find_vma(bpf_get_current_task_btf(), address, read_file, &file, 0);
	if (!file)
		begin_call(hit, operand(hit, 2, 0), 0, true);
}

SECTION("uprobe.multi") int proffs_call(void *context)
{
	struct hit hit;
	if (!begin_hit(&hit, context))
		return 0;
	u64 time = hit.probe.stepped ? shared.step_time : shared.hit_time;
	if (hit.probe.role >= ROLE_SPAN_TAKEN) // it also reads a span, and comes too seldom to find the caches warm
		time += time / 2;
	charge(&hit, time, hit.probe.role == ROLE_FREE);
	switch (hit.probe.role) {
	case ROLE_ALLOCATE:
	case ROLE_NEW:
		freed(&hit, operand(&hit, 2, 0)); // by the time that realloc returns, another thread may have the address
		begin_call(&hit, operand(&hit, 0, 0) * operand(&hit, 1, 1), operand(&hit, 3, 0), false);
		break;
	case ROLE_EXIT:
		end_call(&hit, stack_pointer(&hit), AT_EXIT);
		break;
	case ROLE_FREE:
		freed(&hit, operand(&hit, 0, 0));
		break;
	case ROLE_MAP:
		map(&hit);
		break;
	case ROLE_UNMAP:
		unmapped(&hit, operand(&hit, 0, 0), operand(&hit, 1, 0));
		break;
	case ROLE_REMAP:
		remap(&hit);
		break;
	case ROLE_SPAN_TAKEN:
		span_taken(&hit);
		break;
	case ROLE_SPAN_RELEASED:
		span_released(&hit);
		break;
	case ROLE_SPAN_SWEPT:
		span_swept(&hit);
		break;
	case ROLE_OBJECT:
		new_object(&hit);
	}
	return 0;
}

SECTION("uretprobe.multi") int proffs_return(void *context)
{
	struct hit hit;
	if (begin_hit(&hit, context)) {
		charge(&hit, shared.return_time, false);
		end_call(&hit, stack_pointer(&hit) - (settings.is_arm64 ? 0 : 8), AFTER_RETURN); // x86 has popped the return address
	}
	return 0;
}
