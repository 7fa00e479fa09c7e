// rustc folds these itself, with any linker.
macro_rules! spin {
    ($name:ident, $start:expr) => {
        #[inline(never)]
        pub fn $name(turns: u64) -> u64 {
            (0..turns).fold($start, |sum, turn| std::hint::black_box(sum + turn))
        }
    };
}
spin!(hot, 1);
spin!(cold, 1);
spin!(alone, 2);
