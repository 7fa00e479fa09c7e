# Workloads whose answers are known. It says "ready", waits for a line, and runs the one that its argument names.
require "zlib"

def clock = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

module Shipping
  def ship(stop)
    while clock < stop
      i = 0
      i += 1 while i < 50_000 # hot 3
    end
  end
end

class Cart
  include Shipping

  def total(stop)
    while clock < stop
      i = 0
      i += 1 while i < 50_000 # hot 1
    end
  end

  def self.load(stop)
    while clock < stop
      i = 0
      i += 1 while i < 50_000 # hot 2
    end
  end

  def each_item
    [1].each { 1.then { spin(0.1) } }
  end
end

def split
  cart = Cart.new
  3.times do
    cart.total(clock + 0.3)
    Cart.load(clock + 0.15)
    cart.ship(clock + 0.05)
  end
end

def spin(seconds)
  stop = clock + seconds
  while clock < stop
    i = 0
    i += 1 while i < 10_000
  end
end

# Every other turn runs a class's body, which has no method to tell it from the one that had its address.
def churn
  comm = File.open("/proc/thread-self/comm", "w")
  300.times do |n|
    name = format("made_%03d", n)
    body = "comm.syswrite('turn-#{n % 7}'); spin(0.002); comm.syswrite('making')"
    if n.even?
      Class.new { class_eval("def #{name}(comm) = (#{body})") }.new.send(name, comm)
    else
      $comm = comm
      Module.new.module_eval("class self::C#{name}; comm = $comm; #{body}; end")
    end
    n % 50 == 0 ? GC.compact : GC.start(full_mark: false)
  end
end

# These blocks are freed while their method lives on, and differ only in their files' names.
def evals
  comm = File.open("/proc/thread-self/comm", "w")
  200.times do |n|
    body = "comm.syswrite('turn-#{n % 7}'); i = 0; i += 1 while i < 100_000; comm.syswrite('making')"
    eval("proc { #{body} }.call", binding, "turn_#{n % 7}.rb")
    GC.start(full_mark: false)
  end
end

def compacts(depth)
  depth > 0 ? Class.new { class_eval("def moved(depth) = compacts(depth)") }.new.moved(depth - 1) : GC.compact
end

def compaction
  stop = clock + 0.5
  compacts(2) while clock < stop
end

def descended = spin(0.4)

def descend(depth) = depth > 1 ? descend(depth - 1) : descended

def nested = spin(0.2)

# Each level calls the C loop again, so that the native stack is deep too.
def nest(depth) = depth > 1 ? [depth].each_index { nest(depth - 1) } : nested

def deep
  descend(900)
  Thread.new { nest(70) }.join
  Fiber.new { nest(70) }.resume
end

# A method of thousands of instructions has a table of lines in several blocks.
def long
  lines = Array.new(2000) { |i| [3, 30, 700, 1999].include?(i + 2) ? "i = 0; i += 1 while i < 100_000" : "x = #{i}.abs" }
  eval("def long_method\n#{lines.join("\n")}\nend", binding, "long.rb", 1)
  stop = clock + 0.4
  long_method while clock < stop
end

# zlib releases the GVL.
def compresses
  data = Random.bytes(1 << 18)
  stop = clock + 0.2
  Zlib::Deflate.deflate(data) while clock < stop
end

def inflated = spin(0.1)

def in_fiber = spin(0.1)

def in_child = spin(0.3)

def in_ractor = spin(0.1)

def rescues
  raise "declined"
rescue RuntimeError
  spin(0.1)
end

module Shop
  class Order
    def initialize = spin(0.1)
    def 会计 = spin(0.1)
  end
end

def mixed
  thread = Thread.new { compresses }
  Cart.new.each_item
  Zlib::Inflate.new.inflate(["789cab000000790079"].pack("H*")) { inflated } # "x", so that only the thread deflates
  Fiber.new { in_fiber }.resume
  rescues
  Shop::Order.new.会计
  thread.join
  Process.wait(fork { in_child; exit!(0) })
  Warning[:experimental] = false
  ractor = Ractor.new { in_ractor }
  ractor.respond_to?(:value) ? ractor.value : ractor.take
end

# Short blocks, so that many samples fall where the C loop is entered or left.
def yields
  items = Array.new(1000) { _1 }
  stop = clock + 0.5
  items.each_with_index { |item, _| item.succ } while clock < stop
end

# Each class has methods in C of its own, which differ from its neighbours' only in a serial number and an address.
def structs
  classes = Array.new(1000) do |n|
    Object.const_set("Row#{n}", Struct.new(:a)).tap { _1.class_eval("def initialize = (i = 0; i += 1 while i < 40_000)") }
  end
  classes.each { _1.new; _1[] }
end

def yielded = yield

# To find a block's method takes a step for each block around it.
def nested_blocks
  eval("def blocks(depth) = #{"yielded { " * 200} depth > 0 ? blocks(depth - 1) : spin(0.2) #{"}" * 200}")
  blocks(3)
end

def sleeps = sleep(0.2)

def opens = 20.times { File.open(__FILE__).close }

def events
  sleeps
  opens
end

# Gives a running method's iseq another type, and then its own again.
def corrupt
  require "objspace"
  GC.disable
  iseq = ObjectSpace.reachable_objects_from(RubyVM::InstructionSequence.of(method(:corrupt))).grep(ObjectSpace::InternalObjectWrapper)[0]
  address = iseq.inspect[/0x\h+/].hex
  memory = File.open("/proc/self/mem", "r+b")
  right = memory.pread(1, address)
  memory.pwrite("\0", address)
  spin(0.2)
  memory.pwrite(right, address)
end

$stdout.syswrite("ready\n")
$stdin.gets
send(ARGV[0])
exit!(0)
