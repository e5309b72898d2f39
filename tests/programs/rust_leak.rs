use std::{mem, ptr, thread};

#[inline(never)]
fn leak_here() {
    let block = Vec::<u8>::with_capacity(6007);
    // The volatile read keeps the optimiser from removing the allocation.
    unsafe { ptr::read_volatile(&block.as_ptr()) };
    mem::forget(block);
}

#[inline(never)]
fn churn_here() {
    let block = vec![0u8; 6011];
    unsafe { ptr::read_volatile(&block.as_ptr()) };
}

fn main() {
    for _ in 0..7 {
        leak_here();
    }
    thread::spawn(|| (0..100).for_each(|_| churn_here())).join().unwrap();
}
