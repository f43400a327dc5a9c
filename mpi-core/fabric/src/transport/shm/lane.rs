//! A private ring, as its sender holds it.

use mpi_memory::buffer::cache::{CAN_BYPASS, Stores};
use mpi_memory::buffer::{Contiguous, Source};

use super::gauge::{Gauge, WORTH_A_TRIAL};
use super::record::{Carriage, Ring};
use super::ring::Producer;
use super::tray::Tray;
use crate::transport::Header;

#[derive(Clone, Copy)]
pub(super) struct Lane {
    ring: Ring,
    producer: Producer,
    gauge: Gauge,
}

impl Lane {
    /// For a ring that has not been written yet.
    pub fn new(ring: Ring) -> Self {
        Self { ring, producer: Producer::default(), gauge: Gauge::default() }
    }

    /// Writes a short packet if that takes no more than a few stores.
    #[inline(always)]
    pub fn write_fast(&mut self, header: Header, payload: Contiguous) -> Option<()> {
        self.ring.write_fast(&mut self.producer, header, payload)
    }

    /// Writes a packet, if there is room.
    #[inline(always)]
    pub fn write(&mut self, header: Header, payload: Source<'_>, tray: Option<Tray>) -> bool {
        let carriage = Carriage::new(true, tray, payload.len);
        if CAN_BYPASS && payload.len >= WORTH_A_TRIAL && carriage.stores == Stores::Claiming && payload.is_contiguous()
        {
            return self.write_gauged(header, payload, carriage);
        }
        self.ring.write(&mut self.producer, header, payload, carriage)
    }

    #[inline(never)]
    fn write_gauged(&mut self, header: Header, payload: Source<'_>, carriage: Carriage) -> bool {
        self.gauge.write(payload.len, |bypasses| {
            let stores = if bypasses { Stores::Bypassing } else { Stores::Claiming };
            self.ring.write(&mut self.producer, header, payload, Carriage { stores, ..carriage })
        })
    }
}
