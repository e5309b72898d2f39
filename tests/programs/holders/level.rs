// Prints a line when its heap is ready, and then waits for its input to end.
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

struct Texture {
    pixels: Vec<u8>,
}

struct Node {
    next: Option<Box<Node>>,
    weight: u64,
}

struct Level {
    textures: Vec<Arc<Texture>>,
    names: HashMap<u64, String>,
    scores: BTreeMap<u64, Vec<u32>>,
    path: Option<Box<Node>>,
}

static LEVEL: Mutex<Option<Box<Level>>> = Mutex::new(None);

#[inline(never)]
fn load() {
    let mut level = Box::new(Level { textures: Vec::new(), names: HashMap::new(), scores: BTreeMap::new(), path: None });
    for i in 0..100 {
        level.textures.push(Arc::new(Texture { pixels: vec![1; 3000] }));
        level.names.insert(i, "n".repeat(50));
        level.scores.insert(i, vec![1; 10]);
        level.path = Some(Box::new(Node { next: level.path.take(), weight: i }));
    }
    *LEVEL.lock().unwrap() = Some(level);
}

fn main() {
    load();
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    let level = LEVEL.lock().unwrap().take().unwrap();
    let node = level.path.unwrap();
    assert!(level.textures[0].pixels.len() as u64 > node.weight && node.next.is_some());
}
