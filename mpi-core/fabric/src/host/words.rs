//! Bytes in shared words: a length, and then as many of them as there is room for. The caller orders writer and readers.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Replaces what the words hold.
pub fn store(words: &[AtomicU64], bytes: &[u8]) {
    let packed = bytes.chunks(8).map(|chunk| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)));
    words.iter().zip([bytes.len() as u64].into_iter().chain(packed)).for_each(|(to, word)| to.store(word, Relaxed));
}

/// What was stored last.
pub fn load(words: &[AtomicU64]) -> Vec<u8> {
    let mut words = words.iter().map(|word| word.load(Relaxed));
    let len = words.next().unwrap_or(0);
    words.flat_map(u64::to_le_bytes).take(len as usize).collect()
}
