use std::collections::BTreeMap;

fn weight(word: &str) -> u64 {
    word.bytes().map(u64::from).fold(7, |sum, b| sum.rotate_left(5) ^ b)
}

fn main() {
    let mut counts = BTreeMap::new();
    for word in std::env::args() {
        *counts.entry(weight(&word)).or_insert(0u32) += 1;
    }
    println!("{counts:?}");
}
