# Keeps 50 MB in large bytes, and many small objects in the interpreter's own heap. It talks as mallocs.c does.
import sys

kept = []


def keeps_large():
    kept.append(b"x" * size)


def drops_large():
    return len(b"y" * size * 4)


def keeps_small():
    kept.append([(i, i) for i in range(2000)])


size = 1_000_000
print("ready", flush=True)
sys.stdin.readline()
for _ in range(50):
    keeps_large()
    drops_large()
    keeps_small()
print("done", flush=True)
sys.stdin.readline()
