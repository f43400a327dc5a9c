//! Which way long messages, puts and gets take on each provider. docs/network.md gives the reasons.

use mpi_base::settings::{self, OfiOverrides, Rendezvous};
use ofi_safe::{Caps, Info, Mode, MrMode, sys};

use super::provider::{self, core_of};
use crate::transport::Way;
use crate::transport::direct::{LONGEST_HEAD, Rma, Tagging};
use crate::transport::network::wire::Properties;

/// Longer transfers go in packets, since not every provider's counts are as wide as it says.
const LONGEST_TRANSFER: usize = 1 << 30;
/// Linux moves data faster in calls of this size than in calls of several MiB. Shorter ones lose between distant cores.
const STREAM_READ: usize = 768 << 10;
/// A piece of a read that ends long before either rank has given up polling for it.
const POLLED_READ: usize = 256 << 10;
/// A head that covers the time in which the receiver asks for the tail, and costs little to copy if the receive is late.
const STREAM_HEAD: usize = 256 << 10;
/// One for a provider that may keep all of it until its receive is posted, as `psm3` does where it has no RDMA.
const BUFFERED_HEAD: usize = 4 << 20;
/// Such a provider copies as chunks do, so beyond this the round trip that a head saves no longer pays.
const COPIED_TAGGED: usize = 384 << 10;

/// The longest message that goes by tags, and the longest that is read if it does not. Any other goes in chunks.
fn default_rendezvous(provider: &str) -> (usize, usize) {
    match core_of(provider) {
        // It makes a read out of short requests and replies, which takes far longer than chunks.
        "psm3" if std::env::var_os("PSM3_RDMA").is_some_and(|mode| mode != "0") => (usize::MAX, 0),
        "psm3" => (COPIED_TAGGED, 0),
        "psm2" | "opx" | "efa" | "cxi" => (usize::MAX, usize::MAX),
        // A head saves a round trip, which counts for less than the pieces of a read once there are several.
        "tcp" => (STREAM_READ, usize::MAX),
        _ => (0, usize::MAX),
    }
}

fn default_rma(provider: &str) -> Option<Rma> {
    provider::has_rdma(provider).then_some(Rma::WhereFaster)
}

/// The most that one operation moves.
pub(super) fn longest_transfer(nic: &Info) -> usize {
    nic.limits().max_message_size.min(LONGEST_TRANSFER)
}

/// Whether a tagged message can go from one user's buffer to another's. A head cannot be taken back, so its receive must
/// not depend on a registration of ours, which may fail.
fn has_tags(nic: &Info) -> bool {
    nic.caps().contains(Caps::TAGGED)
        // It loses track of a long message that is coming in when a receive is posted for one that has come already.
        && !nic.provider().ends_with("ofi_rxd")
        && !nic.mode().contains(Mode::MSG_PREFIX)
        && !nic.mr_mode().contains(MrMode::LOCAL)
}

/// Whether a window can be opened to peers, and a put can wait for its delivery.
pub(super) fn has_rma(nic: &Info) -> bool {
    nic.caps().contains(Caps::READ | Caps::REMOTE_READ | Caps::WRITE | Caps::REMOTE_WRITE)
        && !nic.mode().contains(Mode::ASYNC_IOV)
}

/// Whether a long tagged message that finds no receive lets later messages pass.
fn lets_messages_pass(nic: &Info) -> bool {
    // SAFETY: an info is a complete answer, and is never written.
    let protocol = unsafe { (*(*nic.as_raw()).ep_attr).protocol };
    match protocol {
        sys::FI_PROTO_RXM => true,
        sys::FI_PROTO_RXM_TCP | sys::FI_PROTO_XNET => false,
        _ => ["psm2", "psm3", "opx", "efa", "cxi"].contains(&core_of(&nic.provider())),
    }
}

/// The properties of a wire on a NIC, but for its address. It fails if the NIC cannot do what a setting asks.
pub(super) fn properties(nic: &Info, overrides: OfiOverrides) -> Result<Properties, String> {
    let (provider, longest) = (nic.provider(), longest_transfer(nic));
    let (has_tags, has_reads) = (has_tags(nic), nic.caps().contains(Caps::READ | Caps::REMOTE_READ));
    let lacks = |what: &str, setting: &str| Err(format!("it has no {what} for a user's buffer; unset {setting}"));
    let (most_tagged, most_read) = match overrides.rendezvous {
        None => default_rendezvous(&provider),
        Some(Rendezvous::Tagged) if has_tags => (usize::MAX, 0),
        Some(Rendezvous::Tagged) => return lacks("tagged messages", "KEEL_OFI_RENDEZVOUS"),
        Some(Rendezvous::Read) if has_reads => (0, usize::MAX),
        Some(Rendezvous::Read) => return lacks("remote reads", "KEEL_OFI_RENDEZVOUS"),
        Some(Rendezvous::Chunks) => (0, 0),
    };
    let rma = match overrides.rma {
        None => default_rma(&provider),
        Some(true) if has_rma(nic) => Some(Rma::Always),
        Some(true) => return lacks("RMA", "KEEL_OFI_RMA"),
        Some(false) => None,
    };
    let blocks = !lets_messages_pass(nic);
    let unblocked_head = if core_of(&provider) == "psm3" { BUFFERED_HEAD } else { LONGEST_HEAD };
    let head = if blocks { STREAM_HEAD } else { unblocked_head };
    let rouses_sender = provider::polls_to_serve_reads(&provider);
    let longest_piece = if rouses_sender { POLLED_READ } else { usize::MAX };
    Ok(Properties {
        most_read: if has_reads { most_read.min(longest) } else { 0 },
        best_read: if provider::is_stream(&provider) { STREAM_READ } else { longest_piece },
        rouses_sender,
        reaches_gpus: nic.caps().contains(Caps::HMEM) && settings::has_direct_gpu_paths(),
        tagging: (has_tags && most_tagged > 0).then_some(Tagging { longest: most_tagged.min(longest), head, blocks }),
        lets_go: overrides.rendezvous.is_some() || ["tcp", "sockets"].contains(&core_of(&provider)),
        rma,
        emulates_rma: !provider::has_rdma(&provider),
        ..Properties::new(Way::Ofi, provider::longest_frame(nic))
    })
}
