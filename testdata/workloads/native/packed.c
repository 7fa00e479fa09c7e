// With -DNAME=name, a library that needs no relocation, whose entry spins briefly in that function.
// Without, a loader of such libraries from inside other files: packed [-x] FILE OFFSET [FILE OFFSET]…
// It runs each for 100 ms. -x takes away the right to read the file once it is mapped.
#include "spin.h"

#ifdef NAME
static OWN_FRAME void NAME(void) { for (volatile int i = 0; i < 500000; i = i + 1) {} }
void entry(void) { NAME(); NO_TAIL_CALL(); }
#else
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

static void *load(const char *path, off_t start, int shut) {
	int fd = open(path, O_RDONLY);
	struct { Elf64_Ehdr file; Elf64_Phdr segments[16]; } head;
	if (pread(fd, &head, sizeof head, start) != sizeof head) return NULL;
	char *base = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (Elf64_Phdr *p = head.segments; p < head.segments + head.file.e_phnum; p++) {
		size_t skip = p->p_vaddr % getpagesize();
		if (p->p_type == PT_LOAD && p->p_filesz && mmap(base + p->p_vaddr - skip, p->p_filesz + skip, PROT_READ | (p->p_flags & PF_X ? PROT_EXEC : 0),
				MAP_PRIVATE | MAP_FIXED, fd, start + p->p_offset - skip) == MAP_FAILED) return NULL;
	}
	if (shut) fchmod(fd, 0);
	close(fd);
	return base + head.file.e_entry;
}

OWN_FRAME void drive(void (*entry)(void)) {
	for (int64_t end = cpu_us() + 100000; cpu_us() < end;) entry();
}

int main(int argc, char **argv) {
	int shut = strcmp(argv[1], "-x") == 0;
	for (int i = 1 + shut; i + 1 < argc; i += 2) {
		void *entry = load(argv[i], atol(argv[i + 1]), shut);
		if (!entry) return perror(argv[i]), 1;
		drive(entry);
	}
	return 0;
}
#endif
