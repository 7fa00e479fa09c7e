// Prints rustc-demangle's name for each symbol on standard input. Its own functions have every kind of awkward name.
#![feature(rustc_private)]
#![allow(uncommon_codepoints, mixed_script_confusables, non_snake_case)]
extern crate rustc_demangle;

use std::hint::black_box;

fn _private() {}
fn __dunder__() {}
fn _1st() {}
fn r#match() {}
fn größe() {}
fn 合計() {}

mod _hidden {
    pub struct _Cart<T>(pub T);
    impl<T> _Cart<T> {
        pub fn _total(&self) {}
    }
}

trait Price {
    fn price(&self) {}
}
impl<'a> Price for &'a mut [(u8, *const i32); 4] {
    fn price(&self) {}
}
impl Price for unsafe extern "C" fn(u8, ...) -> ! {
    fn price(&self) {}
}
impl Price for dyn for<'a> Fn(&'a str) -> u8 + Send {
    fn price(&self) {}
}
impl Price for (u8,) {}

fn constants<const N: i64, const B: bool, const C: char>() {}

fn main() {
    black_box([_private, __dunder__, _1st, r#match, größe, 合計, constants::<-5, true, 'é'>, constants::<0, false, '\n'>, constants::<7, false, '\''>]);
    black_box(<&mut [(u8, *const i32); 4]>::price as fn(_));
    black_box(<unsafe extern "C" fn(u8, ...) -> !>::price as fn(_));
    black_box(<dyn for<'a> Fn(&'a str) -> u8 + Send>::price as fn(_));
    (1u8,).price();
    _hidden::_Cart(|| ())._total();
    std::io::stdin().lines().for_each(|line| println!("{:#}", rustc_demangle::demangle(&line.unwrap())));
}
