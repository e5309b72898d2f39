use std::collections::HashMap;

// Makes a value look used. Debian's rustc is older than std::hint::black_box.
#[inline(always)]
fn black_box<T>(value: T) -> T {
    unsafe { std::arch::asm!("/* {0} */", in(reg) &value as *const T) };
    value
}

struct Level;

impl Level {
    #[inline(never)]
    fn load(size: usize) -> usize {
        black_box(vec![1u8; size]).len()
    }
}

impl Clone for Level {
    #[inline(never)]
    fn clone(&self) -> Level {
        black_box("x".repeat(3002));
        Level
    }
}

#[inline(never)]
fn index() -> usize {
    let mut map = HashMap::new();
    map.insert(1, [0u8; 5000]);
    black_box(map).len()
}

fn main() {
    black_box((Level::load(3001), black_box(Level).clone(), index()));
}
