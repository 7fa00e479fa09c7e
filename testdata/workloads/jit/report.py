"""Spends its time in the standard library, called from render."""
import json
import time


def render(cart):
    until = time.process_time() + 0.3
    while time.process_time() < until:
        json.dumps(cart, indent=1)


render([{"price": i} for i in range(500)])
