//! Views, sieving and coverage against naive models.

use mpi_base::Info;
use mpi_memory::{Buffer, Run, TypeMap};
use proptest::prelude::*;

use super::region::Region;
use super::storage::Storage;
use super::{AccessMode, coverage};

/// Runs that ascend, with gaps that are sometimes too wide to sieve.
fn runs() -> impl Strategy<Value = Vec<Run>> {
    let gap = || prop_oneof![4 => 0..20usize, 1 => 0..40_000usize];
    (prop::collection::vec((gap(), 1..70usize, 1..9usize, gap()), 1..6), 0..4u32).prop_map(|(shapes, shift)| {
        let mut end = 0;
        let run = |(before, len, count, between): (usize, usize, usize, usize)| {
            let (offset, len, stride) = (end + (before << shift), len << shift, (len + between) << shift);
            end = offset + stride * (count - 1) + len;
            Run { offset: offset as isize, len, count, stride: stride as isize }
        };
        shapes.into_iter().map(run).collect()
    })
}

fn offsets(runs: &[Run]) -> Vec<usize> {
    let blocks = |run: &Run| {
        let Run { offset, len, count, stride } = *run;
        (0..count).flat_map(move |index| (offset as usize + index * stride as usize..).take(len))
    };
    runs.iter().flat_map(blocks).collect()
}

proptest! {
    #![proptest_config(crate::seeded::config(96))]

    #[test]
    fn a_union_has_each_covered_byte_once(left in runs(), right in runs()) {
        let mut wanted = [offsets(&left), offsets(&right)].concat();
        wanted.sort_unstable();
        wanted.dedup();
        let union = coverage::union(left.iter().chain(&right), wanted[wanted.len() - 1] + 1);
        prop_assert_eq!(offsets(&union), wanted);
    }

    #[test]
    fn a_region_moves_its_bytes_and_no_others(runs in runs(), start in 0..500usize, len in 1..1500usize, size in 0..90_000usize) {
        let (folder, tile, within) = (tempfile::tempdir()?, TypeMap::of_runs(&runs), offsets(&runs));
        let (path, mut model) = (folder.path().join("data"), vec![0xee; size]);
        // Few tiles keep the file small.
        let (start, len) = (start % within.len(), len.min(2 * within.len()));
        let place = |byte: usize| 3 + byte / within.len() * tile.extent() as usize + within[byte % within.len()];
        std::fs::write(&path, &model)?;
        let storage = Storage::open(&path, AccessMode { read_write: true, ..<_>::default() }, &Info::default(), true)?;
        let region = Region { tile: &tile, origin: 3, start, len, ascends: true };

        let back = Buffer::scratch(len)?;
        let present = (start..start + len).filter(|&byte| place(byte) < size).count();
        prop_assert_eq!(storage.move_region(region, &back, false, false)?, present);

        let data: Vec<u8> = (0..len).map(|index| (index % 199) as u8).collect();
        storage.move_region(region, &Buffer::holding(&data[..])?, true, false)?;
        model.resize(size.max(place(start + len - 1) + 1), 0);
        data.iter().enumerate().for_each(|(index, &byte)| model[place(start + index)] = byte);
        prop_assert!(std::fs::read(&path)? == model);
        prop_assert_eq!(storage.move_region(region, &back, false, true)?, len);
        prop_assert_eq!(back.to_vec()?, data);
    }
}
