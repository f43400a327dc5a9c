//! The hints that steer collective access. A value that makes no sense is ignored, as the standard allows.

use mpi_base::Info;

pub(super) const AGGREGATORS_A_HOST: usize = 4;
/// A stripe stays in the cache between its assembly and its write.
const LOCAL_STRIPE: usize = 1 << 20;
/// A file server wants few and large requests.
const REMOTE_STRIPE: usize = 16 << 20;
const STRIPES: std::ops::RangeInclusive<usize> = 512..=1 << 30;

#[derive(Clone, Copy)]
pub(super) struct Hints {
    pub stripe: usize,
    pub aggregators: Option<usize>,
    /// Whether collective reads, and writes, merge their pieces; `None` leaves it to each call.
    pub merging: [Option<bool>; 2],
}

pub(super) fn text<'a>(info: &'a Info, key: &str) -> Option<&'a str> {
    str::from_utf8(info.get(key)?).ok().map(str::trim)
}

/// The value of a hint that turns something on or off, or leaves it to the library.
pub(super) fn switch(info: &Info, key: &str) -> Option<Option<bool>> {
    match text(info, key)? {
        "true" | "enable" => Some(Some(true)),
        "false" | "disable" => Some(Some(false)),
        "automatic" => Some(None),
        _ => None,
    }
}

pub(super) fn switch_name(value: Option<bool>) -> &'static str {
    value.map_or("automatic", |on| if on { "enable" } else { "disable" })
}

const MERGING: [&str; 2] = ["romio_cb_read", "romio_cb_write"];

impl Hints {
    pub fn new(is_local: bool) -> Self {
        Self { stripe: if is_local { LOCAL_STRIPE } else { REMOTE_STRIPE }, aggregators: None, merging: [None; 2] }
    }

    /// Has each aggregator write whole stripes of Lustre's, and all to one server, so that none waits for another's lock.
    pub fn follow(&mut self, unit: usize, factor: usize, hosts: usize) {
        if factor > 1 {
            self.stripe = unit.clamp(*STRIPES.start(), *STRIPES.end());
            self.aggregators = Some(factor * (hosts * AGGREGATORS_A_HOST / factor).max(1));
        }
    }

    pub fn adopt(&mut self, info: &Info) {
        let number = |key| text(info, key)?.parse::<usize>().ok().filter(|&number| number > 0);
        if let Some(size) = number("cb_buffer_size") {
            self.stripe = size.clamp(*STRIPES.start(), *STRIPES.end());
        }
        self.aggregators = number("cb_nodes").or(self.aggregators);
        if let Some(allowed) = switch(info, "collective_buffering") {
            self.merging = [allowed.filter(|allowed| !allowed); 2];
        }
        for (merging, key) in self.merging.iter_mut().zip(MERGING) {
            *merging = switch(info, key).unwrap_or(*merging);
        }
    }

    pub fn to_info(self, aggregators: usize) -> Info {
        let mut info = Info::default();
        info.set("collective_buffering", (self.merging != [Some(false); 2]).to_string());
        info.set("cb_buffer_size", self.stripe.to_string());
        info.set("cb_nodes", aggregators.to_string());
        MERGING.into_iter().zip(self.merging).for_each(|(key, merging)| info.set(key, switch_name(merging)));
        info
    }
}
