//! A name server that gives every domain the lab's own address, and records what was asked.

use std::io;
use std::net::{IpAddr, Ipv4Addr, UdpSocket};
use std::sync::{Arc, Mutex, PoisonError};

use super::{Inside, failed};

/// A flood must not use up our memory.
const MOST_NAMES: usize = 10_000;

/// It answers over UDP, for as long as the process lives.
#[derive(Debug)]
pub struct NameServer {
    asked: Arc<Mutex<Vec<String>>>,
}

impl NameServer {
    /// Starts a thread that serves on loopback, where the mirror's `resolv.conf` points.
    pub fn start(inside: &Inside) -> io::Result<Self> {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 53)).map_err(failed("serve names"))?;
        let asked = Arc::<Mutex<Vec<String>>>::default();
        let (record, address) = (Arc::clone(&asked), inside.address);
        std::thread::Builder::new().spawn(move || {
            let mut query = [0; 1500];
            loop {
                let Ok((length, client)) = socket.recv_from(&mut query) else { continue };
                let Some((name, reply)) = answer(&query[..length], address) else { continue };
                let mut record = record.lock().unwrap_or_else(PoisonError::into_inner);
                if record.len() < MOST_NAMES && !record.contains(&name) {
                    record.push(name);
                }
                let _ = socket.send_to(&reply, client);
            }
        })?;
        Ok(Self { asked })
    }

    /// Each name that was looked up, once, in lower case. A name is here before it is answered.
    pub fn lookups(&self) -> Vec<String> {
        self.asked.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// The name in a query, and the reply. Any other type than the address's own has no records.
pub(crate) fn answer(query: &[u8], address: IpAddr) -> Option<(String, Vec<u8>)> {
    let [id_high, id_low, flags @ 0..8, _, 0, 1, ..] = *query else { return None };
    let (mut labels, mut at) = (Vec::new(), 12);
    while let length @ 1.. = usize::from(*query.get(at).filter(|length| **length < 64)?) {
        labels.push(query.get(at + 1..=at + length)?.escape_ascii().to_string());
        at += length + 1;
    }
    let question = query.get(12..at + 5)?;
    let (kind, octets) = match address {
        IpAddr::V4(address) => (1, address.octets().to_vec()),
        IpAddr::V6(address) => (28, address.octets().to_vec()),
    };
    let found = question.ends_with(&[0, kind, 0, 1]);
    let mut reply =
        vec![id_high, id_low, 0x84 | flags & 1, 0x80, 0, 1, 0, found.into(), 0, 0, 0, 0];
    reply.extend(question);
    if found {
        // The question's name, by a pointer, and no time to live: every use is a lookup.
        reply.extend([0xc0, 12, 0, kind, 0, 1, 0, 0, 0, 0, 0, u8::try_from(octets.len()).ok()?]);
        reply.extend(octets);
    }
    Some((labels.join(".").to_ascii_lowercase(), reply))
}

#[test]
fn a_name_gets_the_address_for_its_own_type_alone() {
    let query = |kind| {
        [b"\x07\x09\x01\0\0\x01\0\0\0\0\0\0\x02Ab\x01c\0\0", &[kind][..], b"\0\x01"].concat()
    };
    let ask = |query: &[u8]| answer(query, Ipv4Addr::new(127, 0, 0, 9).into());
    let head = |found| {
        [
            &[7, 9, 0x85, 0x80, 0, 1, 0, found, 0, 0, 0, 0][..],
            &query(if found == 1 { 1 } else { 28 })[12..],
        ]
        .concat()
    };
    let record = [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, 9];
    assert_eq!(ask(&query(1)), Some(("ab.c".to_owned(), [&head(1)[..], &record].concat())));
    assert_eq!(ask(&query(28)), Some(("ab.c".to_owned(), head(0))));
    assert!((0..query(1).len()).all(|length| ask(&query(1)[..length]).is_none()));
    let long = [&query(1)[..12], &[64], &[b'a'; 64], &[0, 0, 1, 0, 1]].concat();
    assert_eq!(ask(&long), None);
}
