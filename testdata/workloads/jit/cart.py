"""Spends 70% of its CPU time under Cart.total and 30% under Cart.tax, for the seconds given.

With a second argument, the work is done in a forked child.
"""
import os
import sys
import time


def spin(seconds):
    until = time.process_time() + seconds
    while time.process_time() < until:
        for i in range(20000):
            i * i


class Cart:
    def total(self, seconds):
        spin(seconds)

    def tax(self, seconds):
        spin(seconds)


def checkout(seconds):
    Cart().total(0.7 * seconds)
    Cart().tax(0.3 * seconds)


if len(sys.argv) > 2:
    if os.fork():
        os.wait()
        sys.exit()
checkout(float(sys.argv[1]))
