# Ruby's methods have their true shares, and their places among the native frames.
. testdata/guest/lib/runtimes.sh
: "${ruby:=ruby}"

# This comes first since it waits until Ruby has been read, and the next is over in a second.
start ruby $ruby --disable-gems "$workloads/jit/turns.rb"
turns '^_start;.*;<main>@turns.rb;' 'Object#'

start ruby $ruby --disable-gems "$workloads/jit/shop.rb" mixed
finish
main='^_start;.*;<main>@shop.rb;Object#mixed;'
stacks 'each_item;.*spin' "${main}Cart#each_item;Array#each;block in Cart#each_item;Kernel#then;block .2 levels. in Cart#each_item;Object#spin" 97
stacks '#inflated;' "${main}Zlib::Inflate#inflate;.+;rb_yield;block in Object#mixed;Object#inflated;" 97
stacks '#in_fiber;' "${whole}[^#]*;block in Object#mixed;Object#in_fiber;" 97
stacks ';deflate[; ]' "${whole}[^#]*;block in Object#mixed;Object#compresses;Zlib::Deflate.deflate;.*;rb_nogvl;" 97
