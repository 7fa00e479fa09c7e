# Gives 60, 30 and 10% of its work to three methods, in turns of random length, until it is killed. It reads no clock,
# since that of a guest also counts the time that its host gives to others.
def spin(rounds)
  rounds -= 1 while rounds > 0
end

def most(unit) = spin(6 * unit)
def some(unit) = spin(3 * unit)
def least(unit) = spin(unit)

$stdout.syswrite("ready\n")
loop do
  unit = rand(5_000..10_000)
  most(unit)
  some(unit)
  least(unit)
end
