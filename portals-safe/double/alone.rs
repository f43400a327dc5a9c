// An expression for documentation examples: a job of one rank, with a queue, and portal 0 on that queue.
{
    use portals_safe::*;
    include!("select.rs");
    let unmapped = Portals::open()?.interface::<Matching>(Device::Default)?;
    let map = [unmapped.physical_id()];
    let interface = unmapped.set_map(&map)?;
    let queue = interface.event_queue(64)?;
    let portal = interface.portal(&queue, PortalOptions::new().index(0))?;
    (interface, queue, portal)
}
