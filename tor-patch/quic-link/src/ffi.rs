//! The C interface, declared and documented in `src/torquic/quic_link.h`.
//!
//! Every pointer must be valid for the call, with the length given beside it.
//! A panic cannot unwind out of these functions, so it aborts the process.

use std::ffi::{CStr, c_char};
use std::net::{Ipv4Addr, SocketAddr};
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::time::Instant;

use crate::{
    Endpoint, Error, Event, Identity, Limits, Link, LinkId, Settings, Totals, Window, heap,
};

const CLOSED: isize = -1;
const FAILED: isize = -2;

/// An IPv4 address and port, in host order.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Address {
    ip: u32,
    port: u16,
}

impl From<Address> for SocketAddr {
    fn from(address: Address) -> Self {
        (Ipv4Addr::from(address.ip), address.port).into()
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        match address {
            SocketAddr::V4(address) => Self { ip: (*address.ip()).into(), port: address.port() },
            SocketAddr::V6(_) => Self::default(),
        }
    }
}

#[repr(C)]
struct Outgoing {
    bytes: *const u8,
    len: usize,
    to: Address,
}

fn length_or_code(outcome: Option<Result<usize, Error>>) -> isize {
    match outcome {
        Some(Ok(len)) => len as isize,
        Some(Err(Error::Closed)) => CLOSED,
        _ => FAILED,
    }
}

#[unsafe(no_mangle)]
extern "C" fn tq_new(settings: &Settings) -> Option<Box<Endpoint>> {
    Endpoint::new(*settings, Limits::default()).ok().map(Box::new)
}

#[unsafe(no_mangle)]
extern "C" fn tq_free(_: Option<Box<Endpoint>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn tq_listen(
    endpoint: &mut Endpoint,
    certificate: *const u8,
    certificate_len: usize,
    key: *const u8,
    key_len: usize,
    reset_key: &[u8; 32],
) -> bool {
    let identity = unsafe {
        Identity {
            certificate: from_raw_parts(certificate, certificate_len),
            key: from_raw_parts(key, key_len),
        }
    };
    endpoint.listen(identity, *reset_key).is_ok()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tq_receive(
    endpoint: &mut Endpoint,
    bytes: *mut u8,
    len: usize,
    from: Address,
) {
    endpoint.receive(unsafe { from_raw_parts_mut(bytes, len) }, from.into());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tq_receive_train(
    endpoint: &mut Endpoint,
    bytes: *mut u8,
    len: usize,
    step: usize,
    from: Address,
) {
    endpoint.receive_train(unsafe { from_raw_parts_mut(bytes, len) }, step, from.into());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tq_outgoing(
    endpoint: &mut Endpoint,
    out: *mut Outgoing,
    capacity: usize,
) -> usize {
    endpoint.fill_outbox();
    let outbox = &endpoint.outbox;
    let count = outbox.datagrams().len().min(capacity);
    for (i, datagram) in outbox.datagrams()[..count].iter().enumerate() {
        let outgoing = Outgoing {
            bytes: outbox.payload(datagram).as_ptr(),
            len: datagram.len,
            to: datagram.to.into(),
        };
        unsafe { out.add(i).write(outgoing) };
    }
    count
}

#[unsafe(no_mangle)]
extern "C" fn tq_sent(endpoint: &mut Endpoint, count: usize) {
    endpoint.outbox.consume(count);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tq_poll_event(endpoint: &mut Endpoint, out: *mut Event) -> bool {
    endpoint.poll_event().map(|event| unsafe { out.write(event) }).is_some()
}

#[unsafe(no_mangle)]
extern "C" fn tq_report_changes(endpoint: &mut Endpoint) {
    endpoint.report_changes();
}

#[unsafe(no_mangle)]
extern "C" fn tq_timeout_usec(endpoint: &Endpoint) -> i64 {
    endpoint
        .next_timeout()
        .map_or(-1, |time| time.duration_since(Instant::now()).as_nanos().div_ceil(1000) as i64)
}

#[unsafe(no_mangle)]
extern "C" fn tq_on_timeout(endpoint: &mut Endpoint) {
    endpoint.on_timeout();
}

#[unsafe(no_mangle)]
extern "C" fn tq_end_all(endpoint: &mut Endpoint) {
    endpoint.end_all();
}

#[unsafe(no_mangle)]
extern "C" fn tq_totals(endpoint: &Endpoint) -> Totals {
    endpoint.totals()
}

#[unsafe(no_mangle)]
extern "C" fn tq_heap_bytes() -> usize {
    heap::in_use().max(0) as usize
}

#[unsafe(no_mangle)]
extern "C" fn tq_shed(endpoint: &mut Endpoint, bytes: usize) -> usize {
    endpoint.shed(bytes)
}

#[unsafe(no_mangle)]
extern "C" fn tq_connect(endpoint: &mut Endpoint, peer: Address) -> LinkId {
    endpoint.connect(peer.into()).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn tq_release(endpoint: &mut Endpoint, id: LinkId) {
    endpoint.release(id);
}

#[unsafe(no_mangle)]
extern "C" fn tq_set_owner(endpoint: &mut Endpoint, id: LinkId, owner: usize) {
    endpoint.with(id, |link, _| link.owner = owner);
}

#[unsafe(no_mangle)]
extern "C" fn tq_peer(endpoint: &Endpoint, id: LinkId) -> Address {
    endpoint.get(id).map(|link| link.peer().into()).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn tq_describe(endpoint: &Endpoint, id: LinkId) -> *const c_char {
    endpoint.get(id).and_then(Link::ended).map_or(c"running", Error::describe).as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tq_certificate(
    endpoint: &mut Endpoint,
    id: LinkId,
    out: *mut u8,
    capacity: usize,
) -> usize {
    let der = endpoint.with(id, |link, _| link.certificate()).flatten();
    let der = der.filter(|der| der.len() <= capacity).unwrap_or_default();
    unsafe { out.copy_from_nonoverlapping(der.as_ptr(), der.len()) };
    der.len()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tq_export(
    endpoint: &mut Endpoint,
    id: LinkId,
    label: *const c_char,
    context: *const u8,
    context_len: usize,
    out: &mut [u8; 32],
) -> bool {
    let Ok(label) = unsafe { CStr::from_ptr(label) }.to_str() else { return false };
    let context = unsafe { from_raw_parts(context, context_len) };
    endpoint.with(id, |link, _| link.export(label, context, out)) == Some(Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn tq_open(endpoint: &mut Endpoint, id: LinkId) {
    endpoint.with(id, |link, _| link.open());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tq_read(
    endpoint: &mut Endpoint,
    id: LinkId,
    out: *mut u8,
    capacity: usize,
) -> isize {
    length_or_code(
        endpoint.with(id, |link, now| link.read(unsafe { from_raw_parts_mut(out, capacity) }, now)),
    )
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tq_write(
    endpoint: &mut Endpoint,
    id: LinkId,
    bytes: *const u8,
    len: usize,
) -> isize {
    length_or_code(endpoint.with(id, |link, _| link.write(unsafe { from_raw_parts(bytes, len) })))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tq_stage(endpoint: &mut Endpoint, id: LinkId, bytes: *const u8, len: usize) {
    endpoint.with(id, |link, _| link.stage(unsafe { from_raw_parts(bytes, len) }));
}

#[unsafe(no_mangle)]
extern "C" fn tq_is_readable(endpoint: &Endpoint, id: LinkId) -> bool {
    endpoint.get(id).is_none_or(Link::is_readable)
}

#[unsafe(no_mangle)]
extern "C" fn tq_is_writable(endpoint: &Endpoint, id: LinkId) -> bool {
    endpoint.get(id).is_none_or(Link::is_writable)
}

#[unsafe(no_mangle)]
extern "C" fn tq_window(endpoint: &Endpoint, id: LinkId) -> Window {
    endpoint.get(id).map(Link::window).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn tq_is_blocked(endpoint: &Endpoint, id: LinkId, circuit: u32) -> bool {
    endpoint.get(id).is_some_and(|link| link.is_blocked(circuit))
}

#[unsafe(no_mangle)]
extern "C" fn tq_set_paused(endpoint: &mut Endpoint, id: LinkId, circuit: u32, paused: bool) {
    endpoint.with(id, |link, now| link.set_paused(circuit, paused, now));
}

#[unsafe(no_mangle)]
extern "C" fn tq_watch(endpoint: &mut Endpoint, id: LinkId, trace_id: u64) {
    endpoint.with(id, |link, _| link.watch(trace_id));
}
