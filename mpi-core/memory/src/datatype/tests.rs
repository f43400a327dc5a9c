//! The datatype engine against a naive model: a list of every element, and of the bounds of every copy of a part.

#![allow(unsafe_code)]

use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;

use super::array::{Distribution, Order, Section, Share};
use super::{Basic, TypeMap};
use crate::buffer::Buffer;
use crate::pack::Representation::External32;

#[derive(Clone, Debug, Default)]
struct Model {
    elements: Vec<(isize, Basic)>,
    lower: Vec<isize>,
    upper: Vec<isize>,
    /// The bounds of the parts that have no markers.
    parts: Vec<(isize, isize)>,
    alignment: usize,
}

impl Model {
    fn data(&self) -> (isize, isize) {
        let ends = self.elements.iter().map(|&(at, basic)| at + basic.size() as isize);
        (self.elements.iter().map(|&(at, _)| at).min().unwrap_or(0), ends.max().unwrap_or(0))
    }

    fn bounds(&self) -> (isize, isize) {
        let low = self.parts.iter().map(|&(low, _)| low).min().unwrap_or(0);
        let high = self.parts.iter().map(|&(_, high)| high).max().unwrap_or(0);
        let padded = low + ((high - low) as usize).next_multiple_of(self.alignment.max(1)) as isize;
        (self.lower.iter().copied().min().unwrap_or(low), self.upper.iter().copied().max().unwrap_or(padded))
    }

    fn extent(&self) -> isize {
        self.bounds().1 - self.bounds().0
    }

    fn add(&mut self, other: &Self, length: usize, offset: isize) {
        for shift in (0..length as isize).map(|index| offset + index * other.extent()) {
            self.elements.extend(other.elements.iter().map(|&(at, basic)| (at + shift, basic)));
            self.lower.extend(other.lower.iter().map(|at| at + shift));
            self.upper.extend(other.upper.iter().map(|at| at + shift));
            self.parts.extend(other.upper.is_empty().then(|| (other.bounds().0 + shift, other.bounds().1 + shift)));
            self.alignment = self.alignment.max(other.alignment);
        }
    }

    fn repeated(&self, count: usize) -> Self {
        let mut row = Self::default();
        row.add(self, if self.elements.is_empty() { 0 } else { count }, 0);
        row
    }

    fn bytes(&self) -> Vec<isize> {
        self.elements.iter().flat_map(|&(at, basic)| at..at + basic.size() as isize).collect()
    }
}

fn leaf() -> impl Strategy<Value = (TypeMap, Model)> {
    use Basic::*;
    prop::sample::select(vec![Char, Short, Int, Double, ShortInt, DoubleInt]).prop_map(|basic| {
        let elements = match basic {
            ShortInt => vec![(0, Short), (4, Int)],
            DoubleInt => vec![(0, Double), (8, Int)],
            _ => vec![(0, basic)],
        };
        let parts = elements.iter().map(|&(at, basic)| (at, at + basic.size() as isize)).collect();
        let alignment = elements.iter().map(|(_, basic)| basic.size()).max().unwrap();
        (TypeMap::of(basic), Model { elements, parts, alignment, ..Model::default() })
    })
}

fn datatype() -> impl Strategy<Value = (TypeMap, Model)> {
    // Small multiples make neighbours that merge, and steps that are regular.
    let distance = || prop_oneof![(-3..7isize).prop_map(|steps| 4 * steps), -30..60isize];
    leaf().prop_recursive(4, 24, 4, move |old| {
        prop_oneof![
            (old.clone(), 0..4usize)
                .prop_map(|((map, old), count)| (map.contiguous(count).unwrap(), old.repeated(count))),
            (old.clone(), 0..4usize, 0..3usize, distance()).prop_map(|((map, old), count, length, stride)| {
                let mut model = Model::default();
                (0..count as isize).for_each(|index| model.add(&old, length, index * stride));
                (map.vector(count, length, stride).unwrap(), model)
            }),
            vec((old.clone(), 0..3usize, distance()), 0..5).prop_map(|blocks| {
                let mut model = Model::default();
                blocks.iter().for_each(|((_, old), length, offset)| model.add(old, *length, *offset));
                (
                    TypeMap::blocks(blocks.iter().map(|((map, _), length, offset)| (*length, *offset, map))).unwrap(),
                    model,
                )
            }),
            (old.clone(), vec((0..3usize, distance()), 0..6)).prop_map(|((map, old), blocks)| {
                let mut model = Model::default();
                let filled = blocks.iter().filter(|_| !old.elements.is_empty());
                filled.for_each(|&(length, offset)| model.add(&old, length, offset));
                (map.indexed(&blocks).unwrap(), model)
            }),
            (old, distance(), distance()).prop_map(|((map, old), low, extent)| {
                (map.resized(low, extent).unwrap(), Model { lower: vec![low], upper: vec![low + extent], ..old })
            }),
        ]
    })
}

/// Memory in which `count` values of a type fit, and the index in it of displacement 0.
fn memory(row: &Model) -> (Vec<u8>, isize) {
    let (low, high) = row.data();
    ((0..high - low).map(|index| (index * 7 + index / 251) as u8).collect(), -low)
}

fn with_view<T>(memory: &mut [u8], origin: isize, count: usize, map: &TypeMap, test: impl FnOnce(Buffer) -> T) -> T {
    // SAFETY: the model says that the values lie within `memory`, which is borrowed until the test returns.
    test(unsafe { Buffer::typed(memory.as_mut_ptr().wrapping_offset(origin), count, &Arc::new(map.clone())) }.unwrap())
}

/// The indices of the bytes that a map over `Char` selects.
fn selected(map: &TypeMap) -> Vec<isize> {
    let mut found = Vec::new();
    map.layout.visit_row(0, map.extent(), 0, map.size(), &mut |run| {
        let firsts = (0..run.count as isize).map(|index| run.offset + index * run.stride);
        found.extend(firsts.flat_map(|first| first..first + run.len as isize));
    });
    found
}

/// The indices of the cells of an array whose coordinates are all `wanted`.
fn cells(sizes: &[i64], order: Order, wanted: impl Fn(usize, i64) -> bool) -> Vec<isize> {
    let mut axes: Vec<_> = sizes.iter().enumerate().collect();
    if order == Order::C {
        axes.reverse();
    }
    let inside = |mut rest: i64| axes.iter().all(|&(axis, size)| wanted(axis, (rest % size, rest /= size).0));
    (0..sizes.iter().product()).filter(|&cell| inside(cell)).map(|cell| cell as isize).collect()
}

fn order() -> impl Strategy<Value = Order> {
    prop::sample::select(vec![Order::C, Order::Fortran])
}

/// Small, or near a power of two, where products and sums begin to overflow.
fn extreme() -> impl Strategy<Value = i64> {
    let near_power = (0..64u32, -1..2i64, any::<bool>())
        .prop_map(|(bits, off, negative)| (1i64 << bits).wrapping_add(off).wrapping_mul(if negative { -1 } else { 1 }));
    prop_oneof![-1..4i64, near_power]
}

proptest! {
    #![proptest_config(crate::seeded::config(1500))]

    #[test]
    fn sizes_and_bounds_are_the_models((map, model) in datatype()) {
        let (low, high) = model.data();
        prop_assert_eq!(map.size(), model.bytes().len());
        prop_assert_eq!(map.true_bounds(), (low, high - low));
        prop_assert_eq!((map.lower_bound(), map.extent()), (model.bounds().0, model.extent()));
    }

    #[test]
    fn any_range_packs_and_unpacks_as_the_model((map, model) in datatype(), count in 1..4usize, cuts in any::<[usize; 2]>()) {
        let row = model.repeated(count);
        let (places, (mut memory, origin)) = (row.bytes(), memory(&row));
        let start = cuts[0] % (places.len() + 1);
        let places: Vec<_> = places[start..][..cuts[1] % (places.len() - start + 1)].iter().map(|at| (at + origin) as usize).collect();

        let packed = with_view(&mut memory, origin, count, &map, |view| view.slice(start, places.len()).to_vec().unwrap());
        prop_assert_eq!(&packed, &places.iter().map(|&at| memory[at]).collect::<Vec<_>>());

        let (incoming, mut expected): (Vec<_>, _) = (packed.iter().map(|byte| !byte).collect(), memory.clone());
        places.iter().zip(&incoming).for_each(|(&at, &byte)| expected[at] = byte);
        with_view(&mut memory, origin, count, &map, |view| view.write_at(start, &incoming));
        prop_assert_eq!(memory, expected);
    }

    #[test]
    fn elements_are_counted_in_any_prefix((map, model) in datatype()) {
        let mut bytes = 0;
        for (index, (_, basic)) in model.repeated(2).elements.into_iter().enumerate() {
            prop_assert_eq!((map.elements_in(bytes), map.bytes_of(index)), (Some(index), bytes));
            prop_assert_eq!(map.elements_in(bytes + 1), Some(index + 1).filter(|_| basic.size() == 1));
            bytes += basic.size();
        }
    }

    #[test]
    fn external32_reverses_each_element((map, model) in datatype()) {
        let row = model.repeated(2);
        let (mut memory, origin) = memory(&row);
        let element = |&(at, basic): &(isize, Basic)| memory[(at + origin) as usize..][..basic.size()].iter().rev().copied();
        let expected: Vec<u8> = row.elements.iter().flat_map(element).collect();
        let (before, packed) = (memory.clone(), Buffer::scratch(expected.len()).unwrap());
        with_view(&mut memory, origin, 2, &map, |view| {
            assert_eq!(External32.pack(&map, &view, &packed, 0).unwrap(), expected.len());
            view.write(&vec![0; view.len()]);
            External32.unpack(&map, &view, &packed, 0).unwrap();
        });
        prop_assert_eq!((packed.to_vec().unwrap(), memory), (expected, before));
    }

    #[test]
    fn a_subarray_selects_its_box(axes in vec((0..3i64, 0..4i64, 1..3i64), 1..4), order in order()) {
        let sections: Vec<_> = axes.iter().map(|&(start, length, rest)| Section { size: start + length + rest, length, start }).collect();
        let sizes: Vec<_> = sections.iter().map(|section| section.size).collect();
        let map = TypeMap::of(Basic::Char).subarray(sections, order).unwrap();
        prop_assert_eq!(selected(&map), cells(&sizes, order, |axis, at| (0..axes[axis].1).contains(&(at - axes[axis].0))));
        prop_assert_eq!((map.lower_bound(), map.extent() as i64), (0, sizes.iter().product()));
    }

    #[test]
    fn a_distributed_array_deals_out_every_cell(axes in vec((1..12i64, 1..4i64, 0..5i64), 1..4), order in order(), pick in 0..1000i64) {
        let share = |&(size, processes, block): &(i64, i64, i64)| {
            let distribution = if block == 0 { Distribution::Block(None) } else { Distribution::Cyclic(Some(block)) };
            Share { size, distribution, processes }
        };
        let (size, sizes): (i64, Vec<_>) = (axes.iter().map(|axis| axis.1).product(), axes.iter().map(|axis| axis.0).collect());
        let map = TypeMap::of(Basic::Char).distributed(size, pick % size, axes.iter().map(share).collect(), order).unwrap();
        let owns = |axis: usize, at: i64| {
            let (length, processes, block) = axes[axis];
            let coordinate = pick % size / axes[axis + 1..].iter().map(|axis| axis.1).product::<i64>() % processes;
            at / if block == 0 { (length + processes - 1) / processes } else { block } % processes == coordinate
        };
        prop_assert_eq!(selected(&map), cells(&sizes, order, owns));
    }

    #[test]
    fn extreme_types_nest_and_answer_queries(levels in vec((0..6u8, [extreme(), extreme(), extreme()]), 1..8)) {
        let mut map = TypeMap::of(Basic::DoubleInt);
        for (constructor, [a, b, c]) in levels {
            let [count, length] = [a, b].map(|number| (number & i64::MAX) as usize);
            let distribution = [Distribution::Block(Some(b)), Distribution::Cyclic(Some(b))][(c & 1) as usize];
            let made = match constructor {
                0 => map.contiguous(count),
                1 => map.vector(count, length, c as isize),
                2 => map.resized(a as isize, b as isize),
                3 => TypeMap::blocks([(count, b as isize, &map), (1, c as isize, &TypeMap::of(Basic::Int))]),
                4 => map.subarray(vec![Section { size: a, length: b, start: c }; 2], Order::C),
                _ => map.distributed(c, c / 2, vec![Share { size: a, distribution, processes: c }], Order::Fortran),
            };
            map = made.unwrap_or(map);
            let (low, span) = map.true_bounds();
            prop_assert!(map.size() <= isize::MAX as usize && span >= 0 && low.checked_add(span).is_some());
            prop_assert!(map.lower_bound().checked_add(map.extent()).is_some());
            prop_assert_eq!(map.elements_in(map.size()).map(|elements| map.bytes_of(elements)), Some(map.size()));
        }
    }

    #[test]
    fn extreme_arguments_give_errors_and_no_overflow(numbers in vec(prop_oneof![any::<i64>(), -3..4i64, Just(i64::MAX), Just(i64::MIN)], 5)) {
        let [count, length] = [numbers[0], numbers[1]].map(|number| (number & i64::MAX) as usize);
        let (old, far) = (TypeMap::of(Basic::DoubleInt), numbers[2] as isize);
        let share = Share { size: numbers[0], distribution: Distribution::Cyclic(Some(numbers[1])), processes: 3 };
        let made = [
            old.vector(count, length, far),
            old.resized(far, numbers[3] as isize).and_then(|old| old.contiguous(count)),
            TypeMap::blocks([(length, far, &old), (count, numbers[3] as isize, &old)]),
            old.subarray(vec![Section { size: numbers[0], length: numbers[1], start: numbers[4] }], Order::C),
            old.distributed(3, 2, vec![share], Order::C),
        ];
        for map in made.into_iter().flatten() {
            prop_assert!(map.size() <= isize::MAX as usize && map.size() % 12 == 0 && map.true_bounds().1 >= 0);
        }
    }
}

#[test]
fn nesting_is_refused_before_it_can_overflow_the_stack() {
    let nest = |map: &TypeMap| TypeMap::blocks([(1, 0, map), (1, -8, &TypeMap::of(Basic::Int))]).ok();
    let deepest = std::iter::successors(Some(TypeMap::of(Basic::Char)), nest).last().unwrap();
    assert_eq!(selected(&deepest).len(), 1 + 4 * 2048);
    assert_eq!(deepest.elements_in(1), Some(1));
}
