//! Values of any type that `serde` knows. They travel as CBOR, which describes itself, so a receive of another type
//! fails, and never misreads them.

use mpi_base::{Result, ensure, error};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::call::call;
use crate::communicator::Communicator;
use crate::data::layout::Layout;
use crate::data::message::Message;
use crate::rank::{Neighbor, Source};
use crate::status::Status;

/// A byte of a serialised value, which no other receive takes.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Byte(u8);

#[allow(unsafe_code)]
// SAFETY: it is one byte, which may have any bits.
unsafe impl Message for Byte {
    const LAYOUT: &'static Layout = &Layout::number(mpi_memory::Basic::Byte, "a serialised value");
}

fn encode(value: &(impl Serialize + ?Sized)) -> Result<Vec<Byte>> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes)
        .map_err(|cause| error!(Conversion, "cannot serialise the value: {cause}"))?;
    Ok(bytes.into_iter().map(Byte).collect())
}

/// No value is empty, so in a collective that stands for one that its rank could not serialise.
fn decode<V: DeserializeOwned>(bytes: Vec<Byte>, rank: usize) -> Result<V> {
    ensure!(!bytes.is_empty(), Conversion, "no value has come from rank {rank}");
    let bytes: Vec<u8> = bytes.into_iter().map(|Byte(byte)| byte).collect();
    ciborium::from_reader(&bytes[..])
        .map_err(|cause| error!(Type, "the value from rank {rank} is no {}: {cause}", std::any::type_name::<V>()))
}

fn decode_each<V: DeserializeOwned>((counts, bytes): (Vec<usize>, Vec<Byte>)) -> Result<Vec<V>> {
    let mut bytes = bytes.into_iter();
    counts.into_iter().enumerate().map(|(rank, count)| decode(bytes.by_ref().take(count).collect(), rank)).collect()
}

/// Does a collective even if this rank has no bytes to give, so that no other waits for it.
fn even_so<R>(encoded: Result<Vec<Byte>>, collective: impl FnOnce(&[Byte]) -> Result<R>) -> Result<R> {
    let result = collective(encoded.as_deref().unwrap_or_default());
    encoded.and(result)
}

/// # Serialised values
impl Communicator<'_> {
    /// Sends a value.
    #[track_caller]
    pub fn send_serialized(
        &self,
        value: &(impl Serialize + ?Sized),
        destination: impl Into<Neighbor>,
        tag: i32,
    ) -> Result<()> {
        call("send_serialized", || self.send(&encode(value)?, destination, tag))
    }

    /// Receives what [`send_serialized`](Self::send_serialized) has sent. The status counts its bytes.
    #[track_caller]
    pub fn receive_serialized<V: DeserializeOwned>(
        &self,
        source: impl Into<Source>,
        tag: impl Into<Option<i32>>,
    ) -> Result<(V, Status)> {
        call("receive_serialized", || {
            let (bytes, status) = self.receive_vec(source, tag)?;
            Ok((decode(bytes, status.source)?, status))
        })
    }

    /// Gives every rank a copy of the root's value. Only the root needs one.
    #[track_caller]
    pub fn broadcast_serialized<V: Serialize + DeserializeOwned>(&self, value: Option<&V>, root: usize) -> Result<V> {
        call("broadcast_serialized", || {
            let encoded = value.filter(|_| self.rank() == root).map_or(Ok(Vec::new()), encode);
            decode(even_so(encoded, |bytes| self.broadcast_vec(bytes, root))?, root)
        })
    }

    /// Gives the root the value of each rank. The others get `None`.
    #[track_caller]
    pub fn gather_serialized<V: Serialize + DeserializeOwned>(&self, value: &V, root: usize) -> Result<Option<Vec<V>>> {
        call("gather_serialized", || {
            even_so(encode(value), |bytes| self.gather_counted(bytes, root))?.map(decode_each).transpose()
        })
    }

    /// Gives every rank the value of each.
    #[track_caller]
    pub fn all_gather_serialized<V: Serialize + DeserializeOwned>(&self, value: &V) -> Result<Vec<V>> {
        call("all_gather_serialized", || decode_each(even_so(encode(value), |bytes| self.all_gather_counted(bytes))?))
    }
}
