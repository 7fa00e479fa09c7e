// Collections, formatting, dynamic calls and panics.
use std::{collections::BTreeMap, hint::black_box, panic};

#[inline(never)]
fn gives_up(words: Vec<String>) {
    panic::resume_unwind(Box::new(black_box(words.len())));
}

#[inline(never)]
fn turn(kind: u32, n: u32) {
    match kind {
        0 => drop(black_box((0..n % 5).map(|i| (i * n % 7, i)).collect::<BTreeMap<_, _>>())),
        1 => drop(black_box(format!("{n} {:.1}", n as f32))),
        2 => black_box(vec![n % 9, n % 5, n % 7, n % 3]).sort(),
        3 => black_box(Box::new(move || drop(black_box([n; 1500]))) as Box<dyn Fn()>)(),
        _ if n % 4 == 0 => drop(panic::catch_unwind(|| gives_up(vec![n.to_string()]))),
        _ => {}
    }
}

#[no_mangle]
#[inline(never)]
pub fn run(mut state: u32) {
    loop {
        state = state.wrapping_mul(1103515245).wrapping_add(12345);
        turn((state >> 16) % 5, state >> 20);
    }
}

fn main() {
    turn(4, 0); // binds the symbols
    run(std::env::args().nth(1).unwrap().parse().unwrap());
}
