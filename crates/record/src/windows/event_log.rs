//! New entries of a Windows event log, as the text that Event Viewer shows.
#![allow(unsafe_code)]

use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::ptr::null;

use tracewell_base::xml;
use windows_sys::Win32::System::EventLog::*;
use windows_sys::Win32::System::Threading::CreateEventW;

use super::ffi::{narrow, wide};

/// The longest entry has 32,766 characters.
const ROOM: usize = 64 << 10;
const MOST_AT_ONCE: usize = 1000;

struct Handle(EVT_HANDLE);

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: it is ours, and closing 0 only fails.
        unsafe { EvtClose(self.0) };
    }
}

pub struct Subscription {
    results: Handle,
    /// Windows wants one to set. It is polled instead.
    _signal: OwnedHandle,
}

impl Subscription {
    pub fn to(log: &str) -> io::Result<Self> {
        // SAFETY: the call gives a handle of our own, or null.
        let signal = unsafe { HandleOrNull::from_raw_handle(CreateEventW(null(), 1, 1, null())) };
        let signal = OwnedHandle::try_from(signal).map_err(|_| io::Error::last_os_error())?;
        let log = wide(log);
        let query = wide("*");
        // SAFETY: both texts end with a NUL, and the signal is kept as long as the subscription.
        let results = unsafe {
            EvtSubscribe(
                0,
                signal.as_raw_handle(),
                log.as_ptr(),
                query.as_ptr(),
                0,
                null(),
                None,
                EvtSubscribeToFutureEvents,
            )
        };
        if results == 0 {
            Err(io::Error::last_os_error())
        } else {
            Ok(Self { results: Handle(results), _signal: signal })
        }
    }

    pub fn messages(&self) -> Vec<String> {
        let next = || {
            let mut entry = 0;
            let mut count = 0;
            // SAFETY: there is room for the one handle that is asked for.
            (unsafe { EvtNext(self.results.0, 1, &mut entry, 0, 0, &mut count) } != 0)
                .then(|| message(&Handle(entry)))
        };
        std::iter::from_fn(next).take(MOST_AT_ONCE).flatten().collect()
    }
}

/// An entry whose source has no message for it gives its data.
fn message(entry: &Handle) -> Option<String> {
    let mut text = vec![0u16; ROOM];
    let mut used = 0;
    let mut count = 0;
    // SAFETY: the size is the buffer's, in bytes.
    unsafe {
        EvtRender(
            0,
            entry.0,
            EvtRenderEventXml,
            2 * ROOM as u32,
            text.as_mut_ptr().cast(),
            &mut used,
            &mut count,
        )
    };
    let rendered = narrow(&text);
    let document = xml::parse(&rendered).ok()?;
    let source = xml::descendants(document.root(), "Provider")
        .find_map(|provider| xml::attribute(provider, "Name"))?;
    // SAFETY: the name ends with a NUL, and the size is the buffer's, in characters.
    let is_formatted = unsafe {
        let publisher = Handle(EvtOpenPublisherMetadata(0, wide(source).as_ptr(), null(), 0, 0));
        EvtFormatMessage(
            publisher.0,
            entry.0,
            0,
            0,
            null(),
            EvtFormatMessageEvent,
            ROOM as u32,
            text.as_mut_ptr(),
            &mut used,
        ) != 0
    };
    let data =
        || Vec::from_iter(xml::descendants(document.root(), "Data").filter_map(|data| data.text())).join(" ");
    Some(if is_formatted { narrow(&text) } else { data() })
}
