//! Open MPI's handles, which are addresses.
//!
//! A predefined handle is the address of an exported object. The loader moves each object that the executable names
//! into the executable, so nothing is known of the addresses but that they differ. They are compared, and never
//! followed, so a wild handle is an error as in the other ABIs. Any other handle is its integer with the sign extended,
//! which is no address of a program's.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::MARK;

/// The integer of an address that is no handle.
const INVALID: usize = !MARK as usize;
/// Up to this many places are simply compared.
const FEW: usize = 4;
/// The objects that there are many of take at least 2 to this power bytes, so neighbours differ above it.
const OBJECT_BITS: u32 = 9;

/// The integer that an address last stood for. It is only a guess, and is checked.
static GUESSES: [AtomicU8; 1024] = [const { AtomicU8::new(0) }; 1024];

/// Room that nothing reads or writes.
#[repr(C, align(32))]
pub struct Object<const WORDS: usize>([u64; WORDS]);

impl<const WORDS: usize> Object<WORDS> {
    pub const NEW: Self = Self([0; WORDS]);
}

/// The address of an object, which the loader fills in.
pub struct Place(*const ());

// SAFETY: the pointer is never followed.
unsafe impl Sync for Place {}

impl Place {
    /// No handle has this address, since it would be a user's.
    pub const NONE: Self = Self(std::ptr::without_provenance(usize::MAX));

    pub const fn of<T>(object: *const T) -> Self {
        Self(object.cast())
    }
}

/// The predefined handles of one type.
pub struct Predefined {
    /// By their integers.
    pub places: &'static [Place],
    /// Further objects that stand for one of those integers.
    pub synonyms: &'static [(Place, usize)],
}

impl Predefined {
    #[inline(always)]
    pub fn integer(&'static self, address: usize) -> usize {
        if address >= MARK as i32 as usize {
            return address as u32 as usize;
        }
        if self.places.len() <= FEW {
            return self.places.iter().position(|place| place.0.addr() == address).unwrap_or(INVALID);
        }
        let guess = &GUESSES[(address >> OBJECT_BITS) % GUESSES.len()];
        let integer = guess.load(Relaxed).into();
        if self.address(integer) == address { integer } else { self.search(address, guess) }
    }

    #[cold]
    #[inline(never)]
    fn search(&self, address: usize, guess: &AtomicU8) -> usize {
        if let Some(integer) = self.places.iter().position(|place| place.0.addr() == address) {
            guess.store(integer as u8, Relaxed);
            return integer;
        }
        self.synonyms.iter().find(|(place, _)| place.0.addr() == address).map_or(INVALID, |&(_, integer)| integer)
    }

    /// An integer that is no handle gives an address that is none either.
    #[inline(always)]
    pub fn address(&self, integer: usize) -> usize {
        self.places.get(integer).map_or(integer as i32 as usize, |place| place.0.addr())
    }
}
