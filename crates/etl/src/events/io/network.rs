//! TCP and UDP.

use std::net::IpAddr;

use tracewell_base::FastMap;
use tracewell_fields::{Decoded, ip_address};
use tracewell_model::NameId;
use tracewell_model::tables::Network;

use crate::events::event::{Event, Outcome};
use crate::events::sink::Sink;
use crate::ids::hook;

/// By opcode, from 10 for IPv4 and from 26 for IPv6. A failure has no addresses, and stays an event.
const OPERATIONS: [&str; 9] =
    ["send", "receive", "connect", "disconnect", "retransmit", "accept", "reconnect", "", "copy"];

#[derive(Default)]
pub struct Sockets {
    addresses: FastMap<IpAddr, NameId>,
}

impl Sockets {
    pub fn add(&mut self, sink: &mut Sink, id: u16, event: &Event, fields: &Decoded) -> Option<Outcome> {
        let operation = OPERATIONS.get(usize::from((id & 0xFF) - 10) % 16).filter(|name| !name.is_empty());
        let Some(&operation) = operation else { return Some(Outcome::Noted) };
        let mut end = |address, port| {
            let address = ip_address(fields.bytes(address)?)?;
            let name =
                self.addresses.entry(address).or_insert_with(|| sink.writer.name(&address.to_string()));
            Some((*name, fields.int(port)? as u16))
        };
        let destination = end("daddr", "dport")?;
        let source = end("saddr", "sport")?;
        let is_udp = id >= hook::UDP_FIRST;
        // TCP calls the other side the destination whichever way the data goes; UDP means the packet's.
        let (local, remote) =
            if is_udp && operation == "receive" { (destination, source) } else { (source, destination) };
        let process = sink.process(fields.int("PID"));
        let row = Network {
            time_ns: event.time_ns,
            process,
            // Packets are handled on whichever thread happens to be running.
            thread: event.actor().filter(|&thread| sink.process_of(Some(thread)) == process),
            operation: sink.word(operation),
            protocol: sink.word(if is_udp { "udp" } else { "tcp" }),
            local_address: Some(local.0),
            local_port: Some(local.1),
            remote_address: Some(remote.0),
            remote_port: Some(remote.1),
            bytes: fields.int("size").map(|bytes| bytes as i64),
            stack: None,
        };
        sink.push(&row);
        Some(Outcome::Row)
    }
}
