"""Workloads whose answers are known. It says "ready", waits for a line, and runs the one that its argument names."""
import asyncio
import ctypes
import functools
import gc
import os
import sys
import threading
import time
import zlib

clock = time.thread_time


class Cart:
    def total(self, until):
        while clock() < until:
            for i in range(20000): pass  # hot 1

    @staticmethod
    def tax(until):
        while clock() < until:
            for i in range(20000): pass  # hot 2

    def ship(self, until):
        """
class Decoy:
        """
        while clock() < until:
            for i in range(20000): pass  # hot 3


def split():
    for _ in range(3):
        Cart().total(clock() + 0.3)
        Cart.tax(clock() + 0.15)
        Cart().ship(clock() + 0.05)


def spin(seconds):
    until = clock() + seconds
    while clock() < until:
        for i in range(5000):
            pass


def churn():
    comm = os.open("/proc/thread-self/comm", os.O_WRONLY)
    for n in range(600):
        scope = {"clock": clock}
        exec(f"def made_{n:03}(until):\n while clock() < until:\n  for i in range(2000): pass", scope)
        made = scope[f"made_{n:03}"]
        os.write(comm, b"turn-%d" % (n % 7))
        made(clock() + 0.002)
        os.write(comm, b"making")
        del made
        scope.clear()
        gc.collect(0)


def descend(depth):
    return descend(depth - 1) if depth > 1 else spin(0.6)


def deep():
    descend(900)


def key(item):
    spin(0.1)


def compresses():
    """zlib releases the GIL."""
    data, until = os.urandom(1 << 18), clock() + 0.2
    while clock() < until:
        zlib.compress(data)


def numbers():
    spin(0.1)
    yield 1


async def fetches():
    await asyncio.sleep(0)
    spin(0.1)


async def serves():
    await fetches()


def in_child():
    spin(0.3)


def 会计():
    spin(0.1)


class Order:
    def __init__(self):
        spin(0.1)


def mixed():
    thread = threading.Thread(target=compresses)
    thread.start()
    sorted([1], key=key)
    for _ in numbers():
        pass
    asyncio.run(serves())
    Order()
    会计()
    thread.join()
    if os.fork() == 0:
        in_child()
        os._exit(0)
    os.wait()


def sleeps():
    time.sleep(0.2)


def opens():
    for _ in range(200):
        open(__file__).close()


def events():
    sleeps()
    opens()


def in_crowd(go):
    go.wait()
    spin(0.03)


def crowded():
    """Threads come and go behind many that wait, at the addresses of those before them."""
    for _ in range(10):
        go, done = threading.Event(), threading.Event()
        worker = threading.Thread(target=in_crowd, args=(go,))
        waiting = [threading.Thread(target=done.wait) for _ in range(20)]
        for thread in [worker, *waiting]:
            thread.start()
        go.set()
        worker.join()
        done.set()
        for thread in waiting:
            thread.join()


def execs():
    """Each new program has the same pid, and other addresses."""
    spin(0.1)
    if len(sys.argv) < 6:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.execv(sys.executable, [sys.executable, *sys.argv, "again"])


def corrupt():
    """Gives a running function's code another type, and then its own again."""
    object_type = ctypes.c_void_p.from_address(id(corrupt.__code__) + object.__basicsize__ - 8)
    right, object_type.value = object_type.value, id(functools.partial)
    spin(0.2)
    object_type.value = right


print("ready", flush=True)
sys.stdin.readline()
globals()[sys.argv[1]]()
os._exit(0)
