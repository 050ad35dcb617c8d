//! Loopback, and the one address that every name leads to. There is no other interface.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use nix::libc;
use nix::sys::socket::{AddressFamily, SockFlag, SockProtocol, SockType, socket};

use crate::mirror::failed;

/// Documentation addresses. Proxies refuse one that is on an interface, so they get only a route.
const V6: Ipv6Addr = Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 0x10);
const V4: Ipv4Addr = crate::mirror::OTHER_ADDRESS;
const LOOPBACK: u32 = 1;

/// Sets up a new network namespace, and gives the address.
pub fn start() -> io::Result<IpAddr> {
    let up = libc::IFF_UP.unsigned_abs();
    let link = [0, LOOPBACK, up, up].map(u32::to_ne_bytes).concat();
    request(libc::RTM_NEWLINK, 0, &link).map_err(failed("bring loopback up"))?;
    fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0")
        .map_err(failed("open the low ports"))?;
    route(libc::AF_INET as u8, &V4.octets()).map_err(failed("add a route"))?;
    Ok(if route(libc::AF_INET6 as u8, &V6.octets()).is_ok() { V6.into() } else { V4.into() })
}

/// As `ip route add local ADDRESS dev lo`.
fn route(family: u8, address: &[u8]) -> io::Result<()> {
    let (table, scope, bits) = (libc::RT_TABLE_LOCAL, libc::RT_SCOPE_HOST, address.len() as u8 * 8);
    let mut body = vec![family, bits, 0, 0, table, libc::RTPROT_BOOT, scope, libc::RTN_LOCAL];
    body.extend([0; 4]);
    for (kind, value) in [(libc::RTA_DST, address), (libc::RTA_OIF, &LOOPBACK.to_ne_bytes())] {
        body.extend([value.len() as u16 + 4, kind].map(u16::to_ne_bytes).concat());
        body.extend(value);
    }
    request(libc::RTM_NEWROUTE, libc::NLM_F_CREATE, &body)
}

/// Sends the kernel one netlink message, and reads its acknowledgement.
fn request(kind: u16, flags: i32, body: &[u8]) -> io::Result<()> {
    let (family, protocol) = (AddressFamily::Netlink, SockProtocol::NetlinkRoute);
    let mut kernel = File::from(socket(family, SockType::Raw, SockFlag::SOCK_CLOEXEC, protocol)?);
    let flags = (flags | libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16;
    let length = (body.len() as u32 + 16).to_ne_bytes();
    let message = [&length[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], body];
    kernel.write_all(&message.concat())?;
    let mut reply = [0; 20];
    kernel.read_exact(&mut reply)?;
    match i32::from_ne_bytes([reply[16], reply[17], reply[18], reply[19]]) {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}
