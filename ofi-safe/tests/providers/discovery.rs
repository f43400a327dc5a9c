//! Hints and answers.

use ofi_safe::*;

use crate::rig::hints;

#[test]
fn answers_meet_the_hints() -> Result<()> {
    let all =
        hints("tcp").order(Order::SAS).inject_size(16).cq_data_size(4).queue_sizes(64, 64).domain("lo").query()?;
    assert!(!all.is_empty());
    for info in all {
        let limits = info.limits();
        assert!(info.provider().starts_with("tcp") && info.provider_version().major > 0, "{info:?}");
        assert_eq!((info.domain_name().as_str(), info.endpoint_type()), ("lo", Some(EndpointType::Reliable)));
        assert!(info.order().contains(Order::SAS) && info.caps().contains(Caps::ATOMIC | Caps::REMOTE_WRITE));
        assert!(limits.inject_size >= 16 && limits.cq_data_size >= 4 && limits.rx_queue_size >= 64, "{limits:?}");
    }
    Ok(())
}

#[test]
fn no_match_is_an_empty_list_or_an_error_that_repeats_the_hints() -> Result<()> {
    let hints = hints("tcp").fabric("nowhere");
    assert!(hints.query()?.is_empty());
    assert!(hints.first().unwrap_err().to_string().contains(r#"provider "tcp", fabric "nowhere""#));
    assert!(matches!(hints.domain("a\0b").query(), Err(Error::Invalid(_))));
    Ok(())
}

/// An answer may point to a fabric that was open when it was given.
#[test]
fn an_info_outlives_the_objects_that_were_open_beside_it() -> Result<()> {
    for provider in ["tcp", "sockets", "shm"] {
        let earlier = hints(provider).first()?.open()?;
        let info = hints(provider).first()?;
        drop(earlier);
        assert_eq!(info.open()?.info().provider(), info.provider());
    }
    Ok(())
}

#[test]
fn the_raw_pointers_are_the_native_objects() -> Result<()> {
    let ep: Endpoint = crate::rig::endpoint(&hints("tcp").first()?, Wait::Poll)?;
    let (counter, region) = (ep.domain().counter(Wait::Poll)?, ep.region(8, Access::REMOTE)?);
    let objects: [(*mut sys::fid, u32); 6] = [
        (ep.as_raw().cast(), sys::FI_CLASS_EP),
        (ep.domain().as_raw().cast(), sys::FI_CLASS_DOMAIN),
        (ep.peers().as_raw().cast(), sys::FI_CLASS_AV),
        (ep.queue().as_raw().cast(), sys::FI_CLASS_CQ),
        (counter.as_raw().cast(), sys::FI_CLASS_CNTR),
        (region.as_raw().cast(), sys::FI_CLASS_MR),
    ];
    for (object, class) in objects {
        // SAFETY: each object is open.
        assert_eq!(unsafe { (*object).fclass }, class as usize);
    }
    Ok(())
}

#[test]
fn the_progress_thread_of_sockets_is_out_of_reach() -> Result<()> {
    let error = hints("sockets").progress(Progress::Automatic).first().unwrap_err();
    assert!(matches!(&error, Error::NoProvider { wanted } if wanted.contains("automatic progress")), "{error}");

    let (manual, library) = (hints("sockets").first()?, sys::Library::load()?);
    // SAFETY: the copy is a complete answer, and is freed once.
    let automatic = unsafe {
        let raw = (library.fi_dupinfo)(manual.as_raw());
        (*(*raw).domain_attr).data_progress = sys::FI_PROGRESS_AUTO;
        scopeguard::defer!((library.fi_freeinfo)(raw));
        Info::from_raw(raw)
    }?;
    assert!(matches!(automatic.open(), Err(Error::Invalid(_))));
    Ok(())
}
