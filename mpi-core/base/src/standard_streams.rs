//! Keeps this library's descriptors, and those of the native libraries, off the numbers 0, 1 and 2.
//!
//! A program may have closed a standard stream, and a new descriptor takes the lowest free number. A later `printf`
//! would then write into a segment, a socket or a file. So a placeholder fills each such number while descriptors are
//! made. Reading and writing it fail as they do on a closed descriptor.

use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};

use rustix::fs::{self, Mode, OFlags};

use crate::lock::Guarded;

struct Placeholders {
    files: Vec<OwnedFd>,
    reservations: usize,
}

static PLACEHOLDERS: Guarded<Placeholders> = Guarded::new(Placeholders { files: Vec::new(), reservations: 0 });

impl Placeholders {
    fn fill(&mut self) {
        while let Ok(file) = fs::open("/dev/null", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
            && file.as_raw_fd() <= 2
        {
            // The program has closed any earlier one with this number.
            self.files.extract_if(.., |old| old.as_raw_fd() == file.as_raw_fd()).for_each(|old| _ = old.into_raw_fd());
            self.files.push(file);
        }
    }

    fn clear(&mut self) {
        for file in self.files.drain(..) {
            // The program may have put a stream there with `dup2`, which stays open.
            if !fs::fcntl_getfl(&file).is_ok_and(|flags| flags.contains(OFlags::PATH)) {
                _ = file.into_raw_fd();
            }
        }
    }
}

/// While one exists, no new descriptor gets the number of a standard stream that was closed when it was made.
#[must_use]
pub struct Reservation(());

/// Fills the numbers of the standard streams that are closed.
pub fn reserve() -> Reservation {
    let mut placeholders = PLACEHOLDERS.lock();
    placeholders.reservations += 1;
    placeholders.fill();
    Reservation(())
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut placeholders = PLACEHOLDERS.lock();
        placeholders.reservations -= 1;
        if placeholders.reservations == 0 {
            placeholders.clear();
        }
    }
}
