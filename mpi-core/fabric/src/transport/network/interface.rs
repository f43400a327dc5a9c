//! The IP addresses that a job uses, and sockets on them that never block.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;

use ipnet::IpNet;
use mpi_base::settings::{INTERFACE, Setting};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};

/// The text of an address is no longer, so that a card has room for two.
const LONGEST_ADDRESS: usize = 160;

/// Users of libfabric name the interface for TCP by this.
const LIBFABRICS: Setting = Setting { name: "FI_TCP_IFACE", ..INTERFACE };

/// The interface that packets to other networks leave by.
pub(super) fn default_interface() -> Option<String> {
    let routes = std::fs::read_to_string("/proc/net/route").ok()?;
    routes.lines().find_map(|route| {
        route.split_once("\t00000000\t").map(|(name, _)| name.to_owned()).filter(|name| !name.contains('\t'))
    })
}

/// Where an address of an interface stands in a list of names and subnets, unless the list leaves it out.
fn place_in(list: &str, name: &str, ip: IpAddr) -> Option<usize> {
    let means_it = |word: &str| {
        word == name || word.parse() == Ok(ip) || word.parse().is_ok_and(|subnet: IpNet| subnet.contains(&ip))
    };
    let place = list.split(',').map(|word| word.trim().trim_start_matches('^')).position(means_it);
    if list.starts_with('^') { place.is_none().then_some(0) } else { place }
}

/// Each address by which other hosts may reach this one, with its interface; the best first. With none, why that is.
pub(super) fn outward() -> Result<Vec<(String, IpNet)>, String> {
    let all = if_addrs::get_if_addrs().map_err(|cause| format!("cannot list the network interfaces: {cause}"))?;
    let setting = [INTERFACE, LIBFABRICS].into_iter().find(|it| it.value().is_some()).unwrap_or(INTERFACE);
    let (list, usual) = (setting.value(), default_interface());
    let is_named = list.as_ref().is_some_and(|list| !list.starts_with('^'));
    let ranked = |interface: &if_addrs::Interface| {
        let (ip, length) = match &interface.addr {
            if_addrs::IfAddr::V4(it) => (it.ip.into(), it.prefixlen),
            if_addrs::IfAddr::V6(it) => (it.ip.into(), it.prefixlen),
        };
        let place = list.as_ref().map_or(Some(0), |list| place_in(list, &interface.name, ip))?;
        // The kernel takes up to a second to call a link up, so that only sets it back.
        let kind = (!interface.is_oper_up(), ip.is_ipv6());
        let order = (kind, place, Some(&interface.name) != usual.as_ref());
        (is_named || !interface.is_loopback()).then_some((order, interface.name.clone(), IpNet::new(ip, length).ok()?))
    };
    let mut usable: Vec<_> = all.iter().filter_map(ranked).collect();
    usable.sort_by_key(|&(order, ..)| order);
    let Some(&((best_kind, ..), ..)) = usable.first() else {
        let found: Vec<_> = all.iter().map(|it| format!("{} {}", it.name, it.ip())).collect();
        let lack = list.map_or("no network interface but loopback has an address".into(), |list| {
            format!("{} is \"{list}\", which leaves no interface", setting.name)
        });
        return Err(format!("{lack}; this host has {}", found.join(", ")));
    };
    Ok(usable.into_iter().filter(|(order, ..)| order.0 == best_kind).map(|(_, name, subnet)| (name, subnet)).collect())
}

/// One whose options the connections that it accepts inherit.
fn socket(ip: IpAddr) -> io::Result<OwnedFd> {
    let family = if ip.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let socket = net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)?;
    sockopt::set_tcp_nodelay(&socket, true)?;
    // BBR is made for long flows on the internet. It paces each burst at the rate of earlier ones, which computing has
    // kept low. Any user may choose Reno.
    if sockopt::tcp_congestion(&socket).is_ok_and(|name| name.starts_with("bbr")) {
        _ = sockopt::set_tcp_congestion(&socket, "cubic").or_else(|_| sockopt::set_tcp_congestion(&socket, "reno"));
    }
    Ok(socket)
}

/// The addresses that this process listens on, each with its subnet.
#[derive(Clone)]
pub(super) struct Interfaces(Vec<IpNet>);

impl Interfaces {
    pub fn for_job(several_hosts: bool) -> Result<Self, String> {
        if !several_hosts {
            return Ok(Self::only(Ipv4Addr::LOCALHOST.into()));
        }
        Ok(Self(outward()?.into_iter().map(|(_, subnet)| subnet).collect()))
    }

    pub fn only(ip: IpAddr) -> Self {
        Self(vec![ip.into()])
    }

    /// Also gives what a caller needs: the port, and then each IP address.
    pub fn listen(&self) -> io::Result<(TcpListener, String)> {
        let ip = match self.0[..] {
            [only] => only.addr(),
            [IpNet::V6(_), ..] => Ipv6Addr::UNSPECIFIED.into(),
            _ => Ipv4Addr::UNSPECIFIED.into(),
        };
        let listener = TcpListener::from(socket(ip)?);
        net::bind(&listener, &SocketAddr::new(ip, 0))?;
        net::listen(&listener, i32::MAX)?;
        let mut address = listener.local_addr()?.port().to_string();
        for word in self.0.iter().map(|subnet| format!(" {}", subnet.addr())) {
            address += if address.len() + word.len() <= LONGEST_ADDRESS { &word } else { "" };
        }
        Ok((listener, address))
    }

    /// Which of a listener's addresses to call. Hosts may each have the same one, as on Docker's bridge, so one of this
    /// host's own comes last. One in a common subnet comes first.
    fn choose(&self, address: &str) -> Option<SocketAddr> {
        let mut words = address.split(' ');
        let port = words.next()?.parse().ok()?;
        let order = |ip: &IpAddr| {
            (self.0.iter().any(|own| own.addr() == *ip), !self.0.iter().any(|subnet| subnet.contains(ip)))
        };
        Some(SocketAddr::new(words.filter_map(|word| word.parse().ok()).min_by_key(order)?, port))
    }

    /// Begins a call. A failure may show only as the socket is used.
    pub fn call(&self, address: &str) -> io::Result<OwnedFd> {
        let address = self.choose(address).ok_or_else(|| io::Error::other("it has published no IP address"))?;
        let socket = socket(address.ip())?;
        match net::connect(&socket, &address) {
            Ok(()) | Err(Errno::INPROGRESS | Errno::INTR) => Ok(socket),
            Err(errno) => Err(io::Error::other(format!("{address}: {errno}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_has_names_addresses_and_subnets() {
        let place = |list| place_in(list, "eth1", "10.1.2.3".parse().unwrap());
        assert_eq!(["eth1", "ib0, 10.0.0.0/8", "10.1.2.3", "^lo,docker0"].map(place), [0, 1, 0, 0].map(Some));
        assert_eq!(["eth0", "10.2.0.0/16", "^lo,eth1", "^10.0.0.0/8"].map(place), [None; 4]);
    }

    #[test]
    fn a_common_subnet_is_called_and_a_bridge_that_every_host_has_is_not() {
        let own = Interfaces(["172.17.0.1/16", "10.0.0.1/24"].map(|it| it.parse().unwrap()).into());
        let choice = |address| own.choose(address).map(|it| it.to_string());
        assert_eq!(choice("7 172.17.0.1 192.0.2.9 10.0.0.2").unwrap(), "10.0.0.2:7");
        assert_eq!(choice("7 172.17.0.1 192.0.2.9").unwrap(), "192.0.2.9:7");
        assert_eq!([choice("7"), choice("x 10.0.0.2")], [None, None]);
    }
}
