// Calls each function a known number of times, some of them in a thread and in a child, once stdin is closed.
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))
volatile int sink;

extern "C" {
KEEP void before() { sink += 1; }
KEEP void tick() { sink += 2; }
KEEP void after() { sink += 3; }
void (*choose())() { return after; }
void chosen() __attribute__((ifunc("choose")));

// The names that GCC gives to a function's copy and to its rare path.
KEEP void clone_of_split() asm("split.isra.0");
KEEP void cold_of_split() asm("split.cold");
void cold_of_split() { sink += 4; }
void clone_of_split() { cold_of_split(); }
}

namespace shop {
KEEP void add(int n) { sink += n; }
KEEP void add(const char *s, int n) { sink += s[n]; }
}

static void *ticks(void *) {
  for (int i = 0; i < 100; i++) tick();
  return nullptr;
}

int main() {
  char byte;
  if (read(0, &byte, 1) != 0) return 1;
  before();
  after();
  for (int i = 0; i < 7; i++) shop::add(i);
  for (int i = 0; i < 4; i++) shop::add("cart", i);
  for (int i = 0; i < 5; i++) clone_of_split();
  for (int i = 0; i < 42; i++) syscall(SYS_getppid);
  ticks(nullptr);
  pthread_t thread;
  if (pthread_create(&thread, nullptr, ticks, nullptr) || pthread_join(thread, nullptr)) return 2;
  pid_t child = fork();
  if (child == 0) {
    ticks(nullptr);
    _exit(0);
  }
  return child < 0 || waitpid(child, nullptr, 0) != child ? 3 : 0;
}
