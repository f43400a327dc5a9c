//! What can be sent, and what no message can make.

use mpi_core::{Complex, ErrorClass, Message, Packing, Reduction, Result, Selection, World};

use crate::{Particle, Species, class, particle, ring};

fn round_trip<T: Message + PartialEq + std::fmt::Debug>(world: &World, make: impl Fn(usize) -> T) -> Result<()> {
    let (next, previous) = ring(world);
    for len in [0, 1, 3, 20_000] {
        let of = |rank: usize| (0..len).map(|index| make(rank + index)).collect::<Vec<_>>();
        let sending = world.start_send(of(world.rank()), next, 0)?;
        assert_eq!(world.receive_vec::<T>(previous, 0)?.0, of(previous));
        let mut into = of(77);
        world.send_receive(&sending.wait()?.0, next, &mut into, previous, 1)?;
        assert_eq!(into, of(previous));
    }
    Ok(())
}

#[mpi_core::test(ranks = [1, 3])]
fn every_kind_of_message_arrives_whole(world: &World) -> Result<()> {
    #[derive(Clone, Copy, Debug, PartialEq, Message)]
    struct Nested<T, const N: usize>(u8, [(T, u16); N], (), std::marker::PhantomData<String>);
    #[derive(Clone, Copy, Debug, PartialEq, Message)]
    #[repr(C, packed)]
    struct Packed(u8, u64);

    round_trip(world, particle)?;
    round_trip(world, |at| at % 3 == 0)?;
    round_trip(world, |at| char::from_u32(0x4e00 + at as u32).unwrap())?;
    round_trip(world, |at| Complex::new(at as f32, -1.0))?;
    round_trip(world, |at| (at as u8, u128::MAX - at as u128, [at as i16; 3]))?;
    round_trip(world, |at| Nested(at as u8, [(particle(at), 7); 2], (), Default::default()))?;
    round_trip(world, |at| Packed(1, at as u64))
}

#[test]
fn fields_travel_in_their_order_and_padding_does_not() -> Result<()> {
    let mut bytes = Vec::new();
    Packing::Native.pack(&[particle(3)], &mut bytes)?;
    let fields =
        [&[0][..], &[3.0, 0.5, -1.0_f64].map(f64::to_ne_bytes).concat(), &(-1_i16).to_ne_bytes(), &3_u32.to_ne_bytes()];
    assert_eq!((bytes, Particle::PACKED_SIZE), (fields.concat(), 31));
    assert_eq!(Packing::External32.size::<Particle>(2)?, 62);
    Ok(())
}

/// Unpacking has no checksum, so it stands for a sender in C, or for a file.
#[test]
fn no_bytes_make_an_invalid_value() -> Result<()> {
    let mut good = Vec::new();
    Packing::Native.pack(&[particle(1), particle(2)], &mut good)?;
    let mut accepted = 0;
    for (at, byte) in (0..good.len()).flat_map(|at| [2, 0xff].map(|byte| (at, byte))) {
        let (mut bytes, mut into) = (good.clone(), [particle(8), particle(9)]);
        bytes[at] = byte;
        let result = Packing::Native.unpack(&bytes, &mut into);
        assert_eq!(result.is_err(), [0, 25, 26].contains(&(at % 31)), "byte {at}");
        accepted += usize::from(result.is_ok());
        assert!(result.is_ok() || into == [particle(8), particle(9)]);
    }
    assert_eq!(accepted, 4 * 28);
    assert_eq!(class(Packing::Native.unpack(&0xd800_u32.to_ne_bytes(), &mut ['a'])), Some(ErrorClass::Type));
    assert_eq!(class(Packing::Native.unpack(&[0, 0], &mut [Species::Ion])), Some(ErrorClass::Type));
    assert!(Packing::Native.unpack(&[1], &mut [true, true]).is_err());
    Ok(())
}

#[mpi_core::test(ranks = 2)]
fn strings_are_checked(world: &World) -> Result<()> {
    if world.rank() == 0 {
        world.send("größer", 1, 0)?;
        return world.send(&[0xff_u8], 1, 0);
    }
    assert_eq!(world.receive_string(0, 0)?.0, "größer");
    assert_eq!(world.receive_string(0, 0).unwrap_err().take_buffer::<u8>(), Some(vec![0xff]));
    Ok(())
}

#[mpi_core::test(ranks = [1, 2])]
fn selections_take_just_their_items(world: &World) -> Result<()> {
    let (next, previous) = ring(world);
    let table = |rank: usize| (0..24).map(|index| particle(100 * rank + index)).collect::<Vec<_>>();
    let cases = [
        (Selection::strided(1, 4, 6)?, vec![1, 7, 13, 19]),
        (Selection::blocks(2, 2, 2, 20)?, vec![2, 3, 22, 23]),
        (Selection::indices([9, 2, 5])?, vec![9, 2, 5]),
        (Selection::ranges([4..4, 20..22, 0..1])?, vec![20, 21, 0]),
        (Selection::subarray([2, 3, 4], [1, 1, 2], [1, 2, 2])?, vec![18, 19, 22, 23]),
        (Selection::strided(99, 0, 1)?, vec![]),
    ];
    for (selection, indices) in cases {
        let (own, theirs) = (table(world.rank()), table(previous));
        let (mut row, mut scattered) = (vec![particle(0); selection.count()], table(9));
        world.send_receive(&selection.of(&own)?, next, &mut row, previous, 0)?;
        assert_eq!(row, indices.iter().map(|&index| theirs[index]).collect::<Vec<_>>());
        world.send_receive(&row, world.rank(), &mut selection.of_mut(&mut scattered)?, world.rank(), 0)?;
        assert!((0..24).all(|index| scattered[index] == if indices.contains(&index) { theirs[index] } else { table(9)[index] }));
    }
    let mut line = [0, 1, 2, 3].map(|index| 10 * world.rank() + index);
    world.send_receive_within(
        &mut line,
        (&Selection::strided(1, 2, 1)?, next),
        (&Selection::strided(0, 2, 1)?, previous),
        0,
    )?;
    assert_eq!(line[..2], [10 * previous + 1, 10 * previous + 2]);
    Ok(())
}

#[test]
fn no_selection_reaches_beyond_its_slice() {
    let numbers = [0, 1, 2, 7, 8, usize::MAX / 8, usize::MAX / 4 + 1, usize::MAX / 2, usize::MAX];
    for [start, count, len, stride] in
        (0..9_usize.pow(4)).map(|case| [1, 9, 81, 729].map(|unit| numbers[case / unit % 9]))
    {
        let last = (count as u128)
            .saturating_sub(1)
            .saturating_mul(stride as u128)
            .saturating_add(start as u128 + len as u128);
        let fits =
            Selection::blocks(start, count, len, stride).and_then(|it| it.of(&[0_u32; 8]).map(|view| view.count()));
        assert!(fits.is_err() || count == 0 || len == 0 || last <= 8, "{start} {count} {len} {stride}");
    }
    assert!(Selection::<u8>::indices([usize::MAX]).is_err());
    assert!(Selection::<u8>::subarray([4], [3], [2]).is_err());
}

#[cfg(feature = "ndarray")]
#[mpi_core::test(ranks = [1, 3])]
fn arrays_travel_in_logical_order(world: &World) -> Result<()> {
    use ndarray::{Array2, s};
    let (next, previous) = ring(world);
    let field = |rank: usize| Array2::from_shape_fn((3, 4), |(row, column)| (100 * rank + 10 * row + column) as f64);
    let (u, mut v) = (field(world.rank()), Array2::zeros((3, 4)));
    world.send_receive(&u.column(3), next, &mut v.column_mut(0), previous, 0)?;
    assert_eq!((v.column(0), v.column(1).sum()), (field(previous).column(3), 0.0));

    let mut turned = Array2::zeros((2, 3));
    world.send_receive(&u.slice(s![..;-1, ..;2]).t(), next, &mut turned, previous, 0)?;
    assert_eq!(turned, field(previous).slice(s![..;-1, ..;2]).t());

    // An array that shares its items gets its own.
    let shared = ndarray::ArcArray2::<f64>::ones((3, 4));
    let mut sums = shared.clone();
    world.all_reduce(&u.row(0).broadcast((3, 4)).unwrap(), &mut sums, Reduction::Max)?;
    assert_eq!((sums.row(2), shared.sum()), (field(world.size() - 1).row(0), 12.0));
    Ok(())
}

#[cfg(feature = "serde")]
#[mpi_core::test(ranks = 3)]
fn serialized_values_describe_themselves(world: &World) -> Result<()> {
    use std::collections::BTreeMap;
    let (next, previous) = ring(world);
    let value = |rank: usize| BTreeMap::from([("x".repeat(rank), Some(vec![rank; rank]))]);
    let all: Vec<_> = (0..3).map(value).collect();
    assert_eq!(world.all_gather_serialized(&value(world.rank()))?, all);
    assert_eq!(world.gather_serialized(&value(world.rank()), 1)?, (world.rank() == 1).then(|| all.clone()));
    assert_eq!(world.broadcast_serialized((world.rank() == 2).then_some(&all), 2)?, all);
    assert_eq!(class(world.broadcast_serialized::<u8>(None, 0)), Some(ErrorClass::Conversion));

    (0..3).try_for_each(|_| world.send_serialized(&value(world.rank()), next, 0))?;
    assert_eq!(world.receive_serialized(previous, 0).map(|(value, _)| value).ok(), Some(value(previous)));
    assert_eq!(class(world.receive_serialized::<Vec<f64>>(previous, 0)), Some(ErrorClass::Type));
    assert_eq!(class(world.receive_vec::<u8>(previous, 0)), Some(ErrorClass::Type));
    Ok(())
}

#[cfg(feature = "gpu")]
#[mpi_core::test(ranks = 2)]
#[ignore = "it needs a GPU's driver, or the double of one"]
fn views_of_a_gpu_are_sent_and_reduced(world: &World) -> std::result::Result<(), Box<dyn std::error::Error>> {
    let context = gpu_safe::Driver::load(gpu_safe::Vendor::Cuda)?.context(0)?;
    let (mut first, mut second) = (context.allocate(8 * 1000)?, context.allocate(8 * 1000)?);
    let (all, odd) = (Selection::<f64>::strided(0, 1000, 1)?, Selection::strided(1, 500, 2)?);
    let own: Vec<_> = (0..1000).map(|index| (index + world.rank()) as f64).collect();
    world.send_receive(&own, world.rank(), &mut all.on_device_mut(&mut first)?, world.rank(), 0)?;
    world.all_reduce(&all.on_device(&first)?, &mut all.on_device_mut(&mut second)?, Reduction::Sum)?;
    let mut sums = [0.0; 500];
    world.send_receive(&odd.on_device(&second)?, 1 - world.rank(), &mut sums, 1 - world.rank(), 0)?;
    assert!(sums.iter().zip(0..).all(|(&sum, index)| sum == f64::from(4 * index + 3)));
    assert_eq!(class(Selection::<f64>::strided(1, 1000, 1)?.on_device(&first)), Some(ErrorClass::Buffer));
    Ok(())
}
