# steady.py UNITS does a fixed amount of work, twenty calls deep.
import sys


def checksum(rounds):
    total = 0
    for i in range(rounds):
        total = (total * 31 + i) % 65521
    return total


def descend(depth):
    return descend(depth - 1) + 1 if depth else checksum(20000)


for _ in range(int(sys.argv[1])):
    descend(18)
