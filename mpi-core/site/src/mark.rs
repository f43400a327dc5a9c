//! An address in a text, in a form that another process can look up.
//!
//! ```text
//! \1 /usr/bin/heat+0x11c4 \2 17320 \3
//! ```
//!
//! The number is the size of the file. In another container or on another host, the path may lead to a different one.

use std::io::{self, Write};

use crate::module::Module;

const START: u8 = 1;
const SIZE: u8 = 2;
const END: u8 = 3;

/// Writes the mark of an address. It allocates nothing.
pub fn write(text: &mut impl Write, module: Option<Module<'_>>, address: usize) -> io::Result<()> {
    let Some(module) = module else { return write!(text, "{address:#x}") };
    text.write_all(&[START])?;
    text.write_all(module.path.to_bytes())?;
    let offset = address.wrapping_sub(module.bias);
    write!(text, "+{offset:#x}{}{}{}", SIZE as char, module.size(), END as char)
}

/// A mark that has been read.
pub struct Mark<'a> {
    pub path: &'a str,
    pub offset: u64,
    pub size: u64,
}

/// The text before the first mark, that mark, and the text after it. A mark that was cut short gives `None`.
pub fn split(text: &str) -> Option<(&str, Option<Mark<'_>>, &str)> {
    let (before, rest) = text.split_once(START as char)?;
    let whole = || {
        let (mark, after) = rest.split_once(END as char).filter(|(mark, _)| !mark.contains(START as char))?;
        let (place, size) = mark.split_once(SIZE as char)?;
        let (path, offset) = place.rsplit_once("+0x")?;
        Some((Mark { path, offset: u64::from_str_radix(offset, 16).ok()?, size: size.parse().ok()? }, after))
    };
    Some(whole().map_or((before, None, rest), |(mark, after)| (before, Some(mark), after)))
}

/// The pieces of a text that a user can read, with each mark as a path and an offset.
pub fn readable(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let without_sizes = text.split(|&byte| byte == END).filter_map(|piece| piece.split(|&byte| byte == SIZE).next());
    without_sizes.flat_map(|piece| piece.split(|&byte| byte == START))
}
