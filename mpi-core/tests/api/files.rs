//! Files of structs, pointers, and accesses that do not block.

use std::io::SeekFrom;

use mpi_core::{At, ErrorClass, Message, OpenMode, Part, Result, World};

use crate::{Particle, class, particle};

#[mpi_core::test(ranks = [1, 3])]
fn structs_are_stored_packed_and_checked_as_they_are_read(world: &World) -> Result<()> {
    let (rank, size, folder) = (world.rank(), world.size(), tempfile::tempdir().unwrap());
    let name = world.broadcast_vec(folder.path().to_str().unwrap(), 0)?;
    let path = std::path::Path::new(str::from_utf8(&name).unwrap()).join("particles");
    let own: Vec<_> = (0..100).map(|round| particle(round * size + rank)).collect();

    let mut file = world.open_file::<Particle>(&path, OpenMode::Create)?;
    file.set_view(16, Part::Ranges { ranges: std::slice::from_ref(&(rank..rank + 1)), period: size })?;
    file.write_all(At::OwnPointer, &own[..40])?;
    assert_eq!(file.start_write_all(At::OwnPointer, own[40..].to_vec())?.wait()?, own[40..]);
    file.sync()?;
    assert_eq!((file.position()?, file.header(), file.byte_offset(1)?), (100, 16, 16 + 31 * (size + rank) as u64));
    assert_eq!(file.size()? as usize, 16 + 100 * size * Particle::PACKED_SIZE);
    file.seek(SeekFrom::End(-10))?;
    assert_eq!(
        (file.start_read(At::OwnPointer, 50)?.wait()?, file.start_read_all(0, 500)?.wait()?),
        (own[90..].to_vec(), own)
    );

    file.set_view(16, Part::Whole)?;
    file.seek_shared(SeekFrom::Start(2))?;
    let mut one = [particle(0)];
    assert_eq!((file.read_all(At::SharedPointer, &mut one)?, one), (1, [particle(2 + rank)]));
    assert_eq!(file.shared_position()?, 2 + size as u64);
    assert_eq!(class(file.start_read_all(At::SharedPointer, 1)), Some(ErrorClass::UnsupportedOperation));
    file.set_view(0, Part::Whole)?;
    assert_eq!((class(file.read(0, &mut one)), one), (Some(ErrorClass::Type), [particle(2 + rank)]));
    file.close()?;
    if rank == 0 {
        world.delete_file(&path)?;
        assert!(!path.exists());
    }
    Ok(())
}
