struct Cart(u64);

impl Cart {
    fn total(&self) -> u64 {
        self.0 + 1
    }
}

impl Drop for Cart {
    fn drop(&mut self) {}
}

fn main() {
    std::hint::black_box(Cart(1).total());
}
