// A 32-bit Arm program that needs no C library. It spins for about half a second of CPU time.
static long system_call(long number, long first, void *second) {
	register long r0 __asm__("r0") = first, r7 __asm__("r7") = number;
	register void *r1 __asm__("r1") = second;
	__asm__ volatile("svc 0" : "+r"(r0) : "r"(r1), "r"(r7) : "memory");
	return r0;
}

__attribute__((noinline)) void leaf(void) {
	for (volatile int i = 0; i < 500000; i = i + 1) {}
}

void _start(void) {
	enum { exit = 1, clock_gettime = 263, process_cpu_time = 2 };
	long now[2] = {0, 0};
	for (; now[0] == 0 && now[1] < 500000000; system_call(clock_gettime, process_cpu_time, now)) leaf();
	system_call(exit, 0, 0);
}
