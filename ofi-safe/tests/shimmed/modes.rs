//! The modes and NICs of hardware providers. The shim aborts if a mode is not met.

use std::ptr::NonNull;

use ofi_safe::*;

use crate::rig::{self, PATIENCE, Pair, a, hints, scenarios};
use crate::shim::Shim;

fn everything(provider: &str, mode: Mode, mr_mode: MrMode) -> Result<()> {
    let mut pair = Pair::new(&hints(provider))?;
    let info = pair.a.ep.domain().info();
    assert_eq!((info.mode(), info.mr_mode()), (mode, mr_mode));
    scenarios::messages(&mut pair)?;
    scenarios::many_posted_receives(&mut pair)?;
    scenarios::cancelling(&mut pair)?;
    scenarios::rma(&mut pair)?;
    scenarios::borrowed_memory(&mut pair)?;
    scenarios::atomics(&mut pair)?;
    scenarios::vectors(&mut pair)?;
    scenarios::flags(&mut pair)?;
    scenarios::many_messages(&mut pair)?;
    scenarios::write_with_data(&mut pair)?;
    // `ofi_rxm` keeps a registration for an unfinished long send, and then refuses to close its domain.
    if provider == "tcp" { Ok(()) } else { scenarios::dropping_in_flight(pair) }
}

#[test]
fn each_mode_alone() -> Result<()> {
    let shim = Shim::take();
    for (name, mode) in Mode::all().iter_names() {
        shim.set("MODES", &name.to_lowercase());
        assert!(hints("sockets").modes(!mode).query()?.is_empty());
        everything("sockets", mode, MrMode::empty())?;
    }
    Ok(())
}

#[test]
fn each_mr_mode_alone() -> Result<()> {
    let shim = Shim::take();
    for (name, mr_mode) in MrMode::all().iter_names() {
        shim.set("MODES", &format!("mr_{}", name.to_lowercase()));
        assert!(hints("sockets").mr_modes(!mr_mode).query()?.is_empty());
        everything("sockets", Mode::empty(), mr_mode)?;
    }
    Ok(())
}

#[test]
fn all_modes_at_once() -> Result<()> {
    let shim = Shim::take();
    shim.set("MODES", "all");
    ["tcp", "sockets"].into_iter().try_for_each(|provider| everything(provider, Mode::all(), MrMode::all()))
}

#[test]
fn a_region_counts_the_writes_of_peers() -> Result<()> {
    let shim = Shim::take();
    for modes in ["", "mr_rma_event", "all"] {
        shim.set("MODES", modes);
        let mut pair = Pair::new(&hints("sockets").caps(Caps::RMA | Caps::RMA_EVENT))?;
        let counter = pair.b.ep.domain().counter(Wait::Poll)?;
        let region = pair.b.ep.counted_region(8, Access::REMOTE, &counter)?;
        let remote = pair.a.ep.remote(pair.a.other, region.key())?;
        pair.post(pair.a.ep.buffer(8)?, |ep, buffer| ep.write(&remote, 0, buffer, 0));
        pair.done(a);
        assert!(counter.wait(1, Some(PATIENCE))?, "{modes}");
    }
    Ok(())
}

#[test]
fn buffers_that_do_not_meet_a_mode_are_refused() -> Result<()> {
    let shim = Shim::take();
    shim.set("MODES", "all");
    let mut ep: Endpoint = rig::endpoint(&hints("sockets").first()?, Wait::Poll)?;
    let sibling: Endpoint = ep.domain().endpoint(ep.peers(), ep.domain().completion_queue(1, Wait::Poll)?, &[])?;
    let mut memory = [0u8; 16];
    // SAFETY: the memory outlives the buffers, which are never accepted.
    let (send_only, no_prefix) = unsafe {
        let registration = ep.register(NonNull::from(&mut memory).cast(), 16, Access::SEND)?;
        (registration.buffer(0, 8)?, ep.borrow_memory(NonNull::from(&mut memory[8..]).cast(), 8, Access::RECV)?)
    };
    let (foreign, vector) = (sibling.buffer(8)?, ep.buffer_from_vec(vec![0; 8])?);
    for (buffer, why) in
        [(foreign, "another"), (send_only, "not registered for"), (no_prefix, "prefix"), (vector, "prefix")]
    {
        let failed = ep.recv(Filter::any(), buffer, ()).unwrap_err();
        assert!(failed.to_string().contains(why), "{failed}");
    }
    Ok(())
}

#[test]
fn the_program_s_own_values_are_registered_where_that_is_demanded() -> Result<()> {
    let shim = Shim::take();
    shim.set("MODES", "mr_local,mr_endpoint");
    let mut pair = Pair::new(&hints("sockets"))?;
    let peer = pair.a.other;
    pair.b.ep.recv(Filter::any(), pair.b.ep.buffer_from_vec(vec![0; 8])?, 0)?;
    pair.post(pair.a.ep.buffer_from_shared("hello")?, |ep, buffer| ep.send(peer, buffer, 1));
    let got = pair.done(rig::b).buffer;
    let held = shim.held();
    assert_eq!((got.into_owner::<Vec<u8>>().unwrap(), shim.held()), (b"hello\0\0\0".to_vec(), held - 1));

    let mut copy = pair.done(a).buffer;
    copy[0] = b'j';
    assert!(pair.a.ep.send(peer, copy, 2).unwrap_err().to_string().contains("not registered"));
    Ok(())
}

#[test]
fn nics_have_their_pci_addresses() -> Result<()> {
    let shim = Shim::take();
    shim.set("NICS", "0000:3b:00.0,0001:af:1f.7");
    let all = hints("tcp").query()?;
    let nic = all[1].nic().unwrap();
    assert_eq!(all[0].nic().unwrap().pci.unwrap().to_string(), "0000:3b:00.0");
    assert_eq!(nic.pci, Some(PciAddress { domain: 1, bus: 0xaf, device: 0x1f, function: 7 }));
    assert_eq!((nic.name.as_deref(), nic.link_up, nic.mtu, nic.driver), (Some("shim1"), Some(true), Some(4096), None));
    rig::endpoint::<()>(&all[1], Wait::Poll)?;
    assert!(shim.events().iter().any(|event| event[1] == "fi_domain" && event.last().unwrap() == "shim1"));
    Ok(())
}

/// `efa` would take up a prefix and report other lengths, `opx` complete no read, and `cxi` refuse a short queue.
#[test]
fn the_default_hints_suit_hardware() -> Result<()> {
    let shim = Shim::take();
    for hardware in ["efa", "opx", "cxi"] {
        shim.set("HARDWARE", hardware);
        with_default_variables(&["FI_EFA_FORK_SAFE=1", "CXI_FORK_SAFE=1", "FI_CXI_RX_MATCH_MODE=hybrid"], || {
            let mut pair = Pair::new(&hints("tcp").mr_modes(MrMode::empty()))?;
            assert_eq!(pair.a.ep.domain().info().provider(), hardware);
            scenarios::messages(&mut pair)?;
            scenarios::rma(&mut pair)
        })?;
    }
    Ok(())
}
