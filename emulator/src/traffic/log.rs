//! Log lines with tgen's prefix, whose fields readers find by position.

use std::io::Write;

use crate::os::{self, MICROSECOND, SECOND};

/// Writes one line to stdout. `level` is one of tgen's, such as `message`.
pub fn line(level: &str, text: &str) {
    let mut out = std::io::stdout().lock();
    let now = os::realtime();
    let seconds = (now / SECOND) as libc::time_t;
    // SAFETY: all-zero is a valid `tm`, and both pointers are to live values.
    let date = unsafe {
        let mut date = std::mem::zeroed();
        libc::localtime_r(&seconds, &mut date);
        date
    };
    let line = format!(
        "{:04}-{:02}-{:02} {:02}:{:02}:{:02} {seconds}.{:06} [{level}] [torquic-traffic:0] \
         [stand-in] {text}\n",
        date.tm_year + 1900,
        date.tm_mon + 1,
        date.tm_mday,
        date.tm_hour,
        date.tm_min,
        date.tm_sec,
        now % SECOND / MICROSECOND,
    );
    if let Err(error) = out.write_all(line.as_bytes()) {
        // Downloads that nobody records would leave a silent hole in the results.
        eprintln!("torquic-traffic: cannot write the log: {error}");
        std::process::exit(1);
    }
}
