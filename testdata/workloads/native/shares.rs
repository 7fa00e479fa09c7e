// The shares of shares.c, under Rust names.
#[repr(C)]
struct Timespec(i64, i64);

unsafe extern "C" {
    fn clock_gettime(clock: i32, time: *mut Timespec) -> i32;
}

fn cpu_ms() -> i64 {
    const THREAD_CPUTIME: i32 = 3;
    let mut t = Timespec(0, 0);
    unsafe { clock_gettime(THREAD_CPUTIME, &mut t) };
    t.0 * 1000 + t.1 / 1_000_000
}

macro_rules! spin {
    ($ms:expr) => {
        let end = cpu_ms() + $ms;
        while cpu_ms() < end {
            for i in 0..1_000_000 {
                std::hint::black_box(i);
            }
        }
    };
}

struct Cart;

impl Cart {
    #[inline(never)]
    fn heavy(&self) {
        spin!(250);
    }
}

#[inline(never)]
fn light() {
    spin!(150);
}

#[inline(never)]
fn middle() {
    light();
    spin!(100);
}

fn main() {
    for _ in 0..3 {
        Cart.heavy();
        middle();
        std::hint::black_box(()); // no tail call
    }
}
