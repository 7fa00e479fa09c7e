// Spins in a function whose name starts with an underscore.
#[inline(never)]
fn _private(turns: u64) -> u64 {
    (0..turns).fold(0, |sum, turn| std::hint::black_box(sum ^ turn))
}

fn main() {
    _private(std::hint::black_box(200_000_000));
}
