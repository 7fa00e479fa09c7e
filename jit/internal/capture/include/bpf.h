// The few declarations that our BPF programs need, so that compiling them takes only clang. The numbers are those of
// linux/bpf.h.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef int s32;
typedef long long s64;
typedef _Bool bool;
enum { false, true };

#define SECTION(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))
// GLOBAL is for a function with many branches, which takes only numbers. The verifier checks it once, apart from its callers.
// Within a step of bpf_loop, that of Linux 6.18 follows nearly every combination of the branches of inlined code.
#define GLOBAL __attribute__((noinline))
// OPAQUE hides a value from the compiler, which would otherwise drop or move a check that the verifier must see.
#define OPAQUE(variable) asm volatile("" : "+r"(variable))
// AT_MOST is a bound that any verifier sees. The compiler may check one copy of a value and use another.
#define AT_MOST(value, constant)                                                         \
	({                                                                               \
		u64 bounded_ = (value);                                                  \
		asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(bounded_) : "i"(constant)); \
		bounded_;                                                                \
	})
#define MIN(a, b) ((a) < (b) ? (a) : (b))

// The members of a map's definition.
#define NUMBER(name, value) int(*name)[value]
#define TYPE(name, type) type *name
enum { MAP_HASH = 1, MAP_ARRAY = 2, MAP_PROG_ARRAY = 3, MAP_PERF_EVENT_ARRAY = 4, MAP_PERCPU_ARRAY = 6, MAP_RINGBUF = 27 };
enum { MAP_MMAPABLE = 1 << 10 };

static void *(*const bpf_map_lookup_elem)(void *map, const void *key) = (void *)1;
static u64 (*const bpf_ktime_get_ns)(void) = (void *)5;
static u32 (*const bpf_get_smp_processor_id)(void) = (void *)8;
static long (*const bpf_tail_call)(void *context, void *programs, u32 index) = (void *)12;
static u64 (*const bpf_get_current_pid_tgid)(void) = (void *)14;
static long (*const bpf_perf_event_output)(void *context, void *events, u64 index, void *data, u64 size) = (void *)25;
static u64 (*const bpf_get_current_task)(void) = (void *)35;
static long (*const bpf_probe_read_user)(void *to, u32 size, u64 from) = (void *)112;
static long (*const bpf_probe_read_kernel)(void *to, u32 size, u64 from) = (void *)113;
static u64 (*const bpf_get_current_ancestor_cgroup_id)(int level) = (void *)123;
static long (*const bpf_ringbuf_output)(void *ring, void *data, u64 size, u64 flags) = (void *)130;
static void *(*const bpf_get_current_task_btf)(void) = (void *)158;
static u64 (*const bpf_task_pt_regs)(void *task) = (void *)175;
static long (*const bpf_loop)(u32 times, void *step, void *state, u64 flags) = (void *)181;

// What a step of bpf_loop returns.
enum { LOOP_ON, LOOP_END };

// The kernel offers the helpers that read memory only to a program under a licence that is compatible with its own.
SECTION("license") char licence[] = "Dual MIT/GPL";
