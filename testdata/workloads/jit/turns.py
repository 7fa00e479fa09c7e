"""As turns.rb."""
import random


def spin(rounds):
    while rounds > 0:
        rounds -= 1


def most(unit): spin(6 * unit)
def some(unit): spin(3 * unit)
def least(unit): spin(unit)


print("ready", flush=True)
while True:
    unit = random.randint(2_000, 4_000)
    most(unit)
    some(unit)
    least(unit)
