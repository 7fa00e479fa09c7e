# Spends 70% of so many seconds of CPU time in Cart#total, and 30% in Cart.load.
def clock = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def spin(seconds)
  stop = clock + seconds
  while clock < stop
    i = 0
    i += 1 while i < 10_000
  end
end

class Cart
  def total(seconds) = spin(seconds)
  def self.load(seconds) = spin(seconds)
end

seconds = Float(ARGV[0])
Cart.new.total(0.7 * seconds)
Cart.load(0.3 * seconds)
