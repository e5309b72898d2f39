use std::collections::HashMap;

#[inline(never)]
fn grow_vec() -> Vec<u32> {
    let mut ids = Vec::new();
    for i in 0..10000 {
        ids.push(i);
    }
    ids
}

#[inline(never)]
fn grow_map() -> HashMap<u32, u32> {
    let mut map = HashMap::new();
    for i in 0..10000 {
        map.insert(i, i);
    }
    map
}

fn main() {
    println!("{} {}", grow_vec().capacity(), grow_map().len());
}
