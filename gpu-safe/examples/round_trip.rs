//! Copies a text to each GPU and back.

use gpu_safe::{Driver, Error, Vendor};

fn round_trip(vendor: Vendor) -> Result<(), Error> {
    let driver = Driver::load(vendor)?;
    for number in 0..driver.device_count()? {
        let context = driver.context(number)?;
        let (stream, mut text) = (context.stream()?, context.pinned(5)?);
        text.copy_from_slice(b"hello");
        let (_, on_device) = stream.copy(text, context.allocate(5)?)?.wait()?;
        let (_, back) = stream.copy(on_device, context.pinned(5)?)?.wait()?;
        println!("{vendor:?} {number}, {}: {}", context.name()?, back.escape_ascii());
    }
    Ok(())
}

fn main() {
    for vendor in Vendor::ALL {
        round_trip(vendor).unwrap_or_else(|error| eprintln!("{vendor:?}: {error}"));
    }
}
