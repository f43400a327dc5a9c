use std::ffi::{CStr, CString, c_int};

use hwloc_safe::sys::shared::hwloc_bitmap_t;
use hwloc_safe::{CpuSet, Library};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// What hwloc's function `hwloc_bitmap_<operation>` makes of two lists, and its weight.
fn native(operation: &str, a: &CpuSet, b: &CpuSet) -> (String, Option<usize>) {
    let library = Library::get().unwrap().as_raw();
    let hwloc = &library.shared;
    let mut text = [0u8; 1024];
    // SAFETY: the signatures are hwloc's, apart from a result that 1.11 lacks. Each bitmap is freed once, at the end.
    unsafe {
        type Binary = unsafe extern "C" fn(hwloc_bitmap_t, hwloc_bitmap_t, hwloc_bitmap_t);
        let sets = [&CpuSet::new(), a, b].map(|set| {
            let raw = hwloc.hwloc_bitmap_alloc();
            assert_eq!(hwloc.hwloc_bitmap_list_sscanf(raw, CString::new(set.to_string()).unwrap().as_ptr()), 0);
            raw
        });
        library.symbol::<Binary>(&format!("hwloc_bitmap_{operation}")).unwrap()(sets[0], sets[1], sets[2]);
        hwloc.hwloc_bitmap_list_snprintf(text.as_mut_ptr().cast(), text.len(), sets[0]);
        let weigh = library.symbol::<unsafe extern "C" fn(hwloc_bitmap_t) -> c_int>("hwloc_bitmap_weight").unwrap();
        let weight = weigh(sets[0]).try_into().ok();
        sets.into_iter().for_each(|raw| hwloc.hwloc_bitmap_free(raw));
        (CStr::from_bytes_until_nul(&text).unwrap().to_str().unwrap().into(), weight)
    }
}

/// What hwloc's function `hwloc_bitmap_<form>snprintf` prints for a set, and the list that it reads from `ours`.
fn native_text(form: &str, set: &CpuSet, ours: &str) -> [String; 2] {
    let library = Library::get().unwrap().as_raw();
    let hwloc = &library.shared;
    let mut texts = [[0u8; 1024]; 2];
    // SAFETY: the signatures are hwloc's, and the buffers have the sizes that are passed.
    unsafe {
        type Print = unsafe extern "C" fn(*mut u8, usize, hwloc_bitmap_t) -> c_int;
        type Scan = unsafe extern "C" fn(hwloc_bitmap_t, *const std::ffi::c_char) -> c_int;
        let raw = hwloc.hwloc_bitmap_alloc();
        hwloc.hwloc_bitmap_list_sscanf(raw, CString::new(set.to_string()).unwrap().as_ptr());
        library.symbol::<Print>(&format!("hwloc_bitmap_{form}snprintf")).unwrap()(texts[0].as_mut_ptr(), 1024, raw);
        library.symbol::<Scan>(&format!("hwloc_bitmap_{form}sscanf")).unwrap()(
            raw,
            CString::new(ours).unwrap().as_ptr(),
        );
        hwloc.hwloc_bitmap_list_snprintf(texts[1].as_mut_ptr().cast(), 1024, raw);
        hwloc.hwloc_bitmap_free(raw);
    }
    texts.map(|text| CStr::from_bytes_until_nul(&text).unwrap().to_str().unwrap().into())
}

fn sets() -> impl Strategy<Value = CpuSet> {
    (prop::collection::vec((0..200u32, 0..40u32), 0..6), any::<bool>()).prop_map(|(runs, endless)| {
        let set = runs.into_iter().fold(CpuSet::new(), |set, (first, more)| &set | &(first..=first + more).into());
        if endless { !&set } else { set }
    })
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn operations_agree_with_hwloc(a in sets(), b in sets()) {
        for (operation, ours) in [("and", &a & &b), ("or", &a | &b), ("xor", &a ^ &b), ("andnot", &a - &b)] {
            let (list, weight) = native(operation, &a, &b);
            prop_assert_eq!((&list, weight), (&ours.to_string(), ours.weight()));
            prop_assert_eq!(list.parse::<CpuSet>().unwrap(), ours);
        }
    }

    #[test]
    fn masks_pass_to_and_from_hwloc(set in sets()) {
        for (form, ours) in [("", set.to_mask()), ("taskset_", set.to_taskset())] {
            let [theirs, read] = native_text(form, &set, &ours);
            prop_assert_eq!(read, set.to_string(), "{}", ours);
            prop_assert_eq!(&CpuSet::from_mask(&theirs).unwrap(), &set);
            prop_assert_eq!(&CpuSet::from_mask(&ours).unwrap(), &set);
        }
        prop_assert_eq!(set.to_words().map(|words| CpuSet::from_words(&words)), set.weight().map(|_| set.clone()));
        prop_assert_eq!(set.unset().next(), (0..300).find(|&index| !set.contains(index)));
    }

    #[test]
    fn queries_agree_with_membership(a in sets(), b in sets()) {
        let members: Vec<_> = (0..300).filter(|&index| a.contains(index)).collect();
        prop_assert_eq!(&members, &a.iter().take_while(|&index| index < 300).collect::<Vec<_>>());
        prop_assert_eq!(a.first(), members.first().copied());
        prop_assert_eq!(a.last(), members.last().copied().filter(|&last| last < 299));
        prop_assert_eq!(a.intersects(&b), members.iter().any(|&index| b.contains(index)));
        prop_assert_eq!(a.is_subset(&b), members.iter().all(|&index| b.contains(index)));
    }
}

#[test]
fn the_highest_indices_do_not_overflow() {
    let mut set = CpuSet::from_iter([u32::MAX, 0]);
    assert_eq!((set.iter().collect::<Vec<_>>(), set.weight()), (vec![0, u32::MAX], None));
    set.remove(u32::MAX);
    assert_eq!(set.to_string(), "0");
    assert_eq!(CpuSet::from(0..=u32::MAX), CpuSet::full());
}

#[test]
fn lists_are_read_as_linux_writes_them_and_bad_ones_are_refused() {
    assert_eq!("8, 0-3,2\n".parse::<CpuSet>().unwrap().to_string(), "0-3,8");
    for text in ["a", "3-1", "-2", "1,,2", "1-2-3", "4294967296", "0x3"] {
        assert!(text.parse::<CpuSet>().unwrap_err().to_string().contains("such as 0-3,8"), "{text}");
    }
}

#[test]
fn masks_are_read_as_linux_writes_them_and_bad_ones_are_refused() {
    assert_eq!(CpuSet::from_mask("01,000000f0\n").unwrap().to_string(), "4-7,32");
    for text in ["", "0x", "0xg", "1,123456789", "0-3"] {
        assert!(CpuSet::from_mask(text).unwrap_err().to_string().contains("such as 0xf0"), "{text}");
    }
}
