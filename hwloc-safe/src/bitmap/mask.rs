//! A set as bits: in machine words, and in the hexadecimal forms of hwloc and `taskset`.

use super::Bitmap;
use crate::{Error, Result};

/// Stands for ones without end, before the digits.
const ENDLESS: &str = "0xf...f";

impl<K> Bitmap<K> {
    /// The set whose index `i` is bit `i % 64` of `words[i / 64]`, as in a `cpu_set_t`.
    #[doc(alias = "hwloc_bitmap_from_ulongs", alias = "hwloc_bitmap_from_ulong")]
    pub fn from_words(words: &[u64]) -> Self {
        Self::from_bits(words.iter().flat_map(|word| (0..64).map(move |bit| word >> bit & 1 == 1)), false)
    }

    /// The indices from `64 * index` on, as the bits of a word.
    #[doc(alias = "hwloc_bitmap_to_ith_ulong", alias = "hwloc_bitmap_to_ulong")]
    pub fn word(&self, index: u32) -> u64 {
        self.bits(u64::from(index) * 64, 64)
    }

    /// The words up to the last that is not zero, or `None` if the set is endless.
    #[doc(alias = "hwloc_bitmap_to_ulongs", alias = "hwloc_bitmap_nr_ulongs")]
    pub fn to_words(&self) -> Option<Vec<u64>> {
        (!self.contains(u32::MAX)).then(|| (0..self.span().div_ceil(64)).map(|index| self.word(index)).collect())
    }

    /// The form that `hwloc-calc` and `hwloc-bind` print, with 32 bits between commas.
    ///
    /// ```
    /// use hwloc_safe::CpuSet;
    ///
    /// let cpus: CpuSet = "0-3,32".parse()?;
    /// assert_eq!((cpus.to_mask().as_str(), cpus.to_taskset().as_str()), ("0x00000001,0x0000000f", "0x10000000f"));
    /// assert_eq!(CpuSet::from_mask("0x10000000f")?, cpus);
    /// # Ok::<(), hwloc_safe::Error>(())
    /// ```
    #[doc(alias = "hwloc_bitmap_snprintf", alias = "hwloc_bitmap_asprintf")]
    pub fn to_mask(&self) -> String {
        let endless = self.contains(u32::MAX).then(|| ENDLESS.to_string());
        let groups: Vec<_> = endless.into_iter().chain(self.groups().map(|group| format!("{group:#010x}"))).collect();
        if groups.is_empty() { "0x0".into() } else { groups.join(",") }
    }

    /// The form that `taskset` takes: one hexadecimal number.
    #[doc(alias = "hwloc_bitmap_taskset_snprintf", alias = "hwloc_bitmap_taskset_asprintf")]
    pub fn to_taskset(&self) -> String {
        let digits: String = self.groups().map(|group| format!("{group:08x}")).collect();
        if self.contains(u32::MAX) {
            return format!("{ENDLESS}{digits}");
        }
        format!("0x{:0>1}", digits.trim_start_matches('0'))
    }

    /// Reads what [`to_mask`](Self::to_mask) or [`to_taskset`](Self::to_taskset) wrote, or a `cpumap` file of Linux.
    #[doc(alias = "hwloc_bitmap_sscanf", alias = "hwloc_bitmap_taskset_sscanf")]
    pub fn from_mask(text: &str) -> Result<Self> {
        let refuse = || Error::Syntax { text: text.into(), expected: "a mask such as 0xf0 or 0x00000001,0x0000000f" };
        let after_ones = text.trim().strip_prefix(ENDLESS);
        let rest = after_ones.unwrap_or(text.trim());
        let groups = rest.split(',').map(|group| group.strip_prefix("0x").unwrap_or(group));
        let mut digits = String::new();
        for (index, group) in groups.enumerate() {
            let width = if index == 0 { 0 } else { 8 };
            if index > 0 && group.len() > width {
                return Err(refuse());
            }
            digits += &format!("{group:0>width$}");
        }
        let nibbles: Vec<_> =
            digits.chars().rev().map(|it| it.to_digit(16)).collect::<Option<_>>().ok_or_else(refuse)?;
        if nibbles.is_empty() && after_ones.is_none() {
            return Err(refuse());
        }
        let bits = nibbles.iter().flat_map(|nibble| (0..4).map(move |bit| nibble >> bit & 1 == 1));
        Ok(Self::from_bits(bits, after_ones.is_some()))
    }

    fn from_bits(bits: impl Iterator<Item = bool>, endless: bool) -> Self {
        let mut edges = Vec::new();
        for (index, bit) in (0..=u32::MAX).zip(bits.chain([endless])) {
            if bit != (edges.len() % 2 == 1) {
                edges.push(index);
            }
        }
        Self::from_edges(edges)
    }

    /// The index from which membership no longer changes.
    fn span(&self) -> u32 {
        self.edges.last().copied().unwrap_or(0)
    }

    fn bits(&self, first: u64, count: u64) -> u64 {
        let is_set = |bit: &u64| self.contains(u32::try_from(first + bit).unwrap_or(u32::MAX));
        (0..count).filter(is_set).map(|bit| 1 << bit).sum()
    }

    /// The bits in groups of 32, the highest first.
    fn groups(&self) -> impl Iterator<Item = u64> {
        // After the mark of an endless set, hwloc reads the rest of a half-given word as zeros.
        let count = self.span().div_ceil(32).next_multiple_of(if self.contains(u32::MAX) { 2 } else { 1 });
        (0..count).rev().map(|group| self.bits(u64::from(group) * 32, 32))
    }
}
