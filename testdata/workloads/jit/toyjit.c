// A toy JIT that puts alpha, beta and gamma at one address in turn, for 60, 30 and 10% of its CPU time.
//
//	toyjit dump|map ROUNDS ALPHA_MS BETA_MS GAMMA_MS
//
// Each function's loop is at an offset of its own, 64 bytes times its number from 0, within the same 256 bytes. So a
// sample's address tells which function really ran, whatever name it is given. The program logs each use as it ends:
// "NAME LOOP_ADDRESS". The dump is buffered, as real ones are. alpha keeps a frame pointer; the others have no frame.
//
// With TOYJIT_CALLS set, each function is instead a frame with no frame pointer that calls called_back. So it is with
// TOYJIT_TABLE, and the dump has its unwinding table. With TOYJIT_HEADLESS set, the main thread exits first. With TOYJIT_WAIT set, it says
// "done" and waits for a line before it exits.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { SIZE = 256, SPACING = 64 };

static const char *const names[] = {"alpha", "beta", "gamma"};

static uint64_t now(clockid_t clock) {
	struct timespec t;
	clock_gettime(clock, &t);
	return t.tv_sec * 1000000000ull + t.tv_nsec;
}

static FILE *create(const char *format) {
	char path[64];
	snprintf(path, sizeof path, format, getpid());
	FILE *file = fopen(path, "w+");
	if (!file) {
		perror(path);
		exit(1);
	}
	return file;
}

static FILE *start_dump(void) {
	FILE *dump = create("jit-%d.dump");
	uint32_t header[10] = {0x4a695444, 1, sizeof header, 62, 0, getpid()};
	fwrite(header, sizeof header, 1, dump);
	mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
	return dump;
}

static void record_load(FILE *dump, const char *name, unsigned char *code) {
	static uint64_t index;
	struct {
		uint32_t kind, size;
		uint64_t time;
		uint32_t pid, tid;
		uint64_t vma, address, length, index;
	} load = {0, sizeof load + strlen(name) + 1 + SIZE, now(CLOCK_MONOTONIC), getpid(), getpid(),
		  (uintptr_t)code, (uintptr_t)code, SIZE, index++};
	fwrite(&load, sizeof load, 1, dump);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(code, SIZE, 1, dump);
}

// The table describes sub rsp, 24; call rsi; add rsp, 24; ret. Its pointers take it to lie right after the code.
static void record_table(FILE *dump, int entry_offset) {
	struct {
		uint32_t kind, size;
		uint64_t time, table_size, header_size, mapped_size;
		unsigned char cie[24];
		int32_t fde_length, cie_pointer, start, range;
		unsigned char rules[8], end[4], header[20];
	} table = {4, sizeof table, now(CLOCK_MONOTONIC), 72, 20, 0, {20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1},
		   20, 28, entry_offset - (SIZE + 32), 11, {0, 0x44, 0x0e, 32, 0x46, 0x0e, 8}};
	fwrite(&table, sizeof table, 1, dump);
}

static void called_back(long rounds) {
	for (volatile long i = 0; i < rounds; i++) {}
}

__attribute__((noinline)) static void drive(unsigned char *entry, int ms) {
	for (uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + ms * 1000000ull; now(CLOCK_THREAD_CPUTIME_ID) < end;)
		((void (*)(long, void (*)(long)))entry)(300000, called_back);
}

int main(int argc, char **argv);

static pthread_t leader;

static void *outlive_leader(void *argv) {
	pthread_join(leader, NULL);
	exit(main(6, argv));
}

int main(int argc, char **argv) {
	if (argc != 6)
		return 2;
	if (getenv("TOYJIT_HEADLESS") && gettid() == getpid()) {
		pthread_t thread;
		leader = pthread_self();
		pthread_create(&thread, NULL, outlive_leader, argv);
		pthread_exit(NULL);
	}
	// TOYJIT_MEMORY picks where the code lives: anonymous memory, "memfd" or "zero".
	const char *memory = getenv("TOYJIT_MEMORY") ?: "";
	int fd = -1;
	if (!strcmp(memory, "memfd") && ftruncate(fd = memfd_create("toy", 0), 4096))
		return 1;
	if (!strcmp(memory, "zero"))
		fd = fileno(fopen("/dev/zero", "r+"));
	unsigned char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
	if (code == MAP_FAILED) {
		perror("mmap");
		return 1;
	}
	int dumping = !strcmp(argv[1], "dump");
	FILE *file = dumping ? start_dump() : create("/tmp/perf-%d.map");
	for (int use = 0; use < 3 * atoi(argv[2]); use++) {
		int f = use % 3;
		unsigned char *entry = code + SPACING * f;
		memset(code, 0xcc, SIZE);
		if (getenv("TOYJIT_TABLE") || getenv("TOYJIT_CALLS")) {
			memcpy(entry, "\x48\x83\xec\x18\xff\xd6\x48\x83\xc4\x18\xc3", 11);
			if (getenv("TOYJIT_TABLE"))
				record_table(file, SPACING * f);
		} else if (f == 0) // push rbp; mov rbp, rsp; 1: dec rdi; jnz 1b; mov rsp, rbp; pop rbp; ret
			memcpy(entry, "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x48\x89\xec\x5d\xc3", 14);
		else // 1: dec rdi; jnz 1b; ret
			memcpy(entry, "\x48\xff\xcf\x75\xfb\xc3", 6);
		if (dumping) {
			record_load(file, names[f], code);
			if (getenv("TOYJIT_TABLE")) // a stack is unwound once, with what is known by then
				fflush(file);
		} else {
			fprintf(file, "%lx %x %s\n", (uintptr_t)code, SIZE, names[f]);
			fflush(file);
		}
		drive(entry, atoi(argv[3 + f]));
		printf("%s %p\n", names[f], entry);
	}
	if (getenv("TOYJIT_WAIT")) {
		puts("done");
		fflush(stdout);
		getchar();
	}
	return 0;
}
