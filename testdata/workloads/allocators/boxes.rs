// Allocates 70, 20 and 10 percent of its bytes in three functions, in blocks of very different sizes.
use std::hint::black_box;

#[inline(never)]
fn seventy() {
    for _ in 0..2 {
        black_box(vec![0u8; 350_000]);
    }
}

#[inline(never)]
fn twenty() {
    for _ in 0..2000 {
        black_box(Box::new([1u8; 100]));
    }
}

#[inline(never)]
fn ten() {
    for _ in 0..10 {
        let mut growing: Vec<u8> = black_box(Vec::new());
        growing.reserve_exact(black_box(4000));
        growing.reserve_exact(black_box(6000));
        black_box(&growing);
    }
}

fn main() {
    for _ in 0..50 {
        seventy();
        twenty();
        ten();
    }
}
