# steady.rb UNITS does a fixed amount of work, twenty calls deep.
def checksum(rounds)
  total = i = 0
  total = (total * 31 + (i += 1)) % 65521 while i < rounds
  total
end

def descend(depth) = depth > 0 ? descend(depth - 1) + 1 : checksum(40_000)

Integer(ARGV[0]).times { descend(18) }
