//! Sizes, times and peers as tgen's graphs write them.

use crate::os::{MICROSECOND, MILLISECOND, SECOND};

/// A host name or address, and a port.
#[derive(Clone, Debug, PartialEq)]
pub struct Peer {
    pub host: String,
    pub port: u16,
}

fn scaled(text: &str, unit: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    let (number, name) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
    let factor = unit(&name.trim().to_ascii_lowercase())?;
    number.parse::<u64>().ok()?.checked_mul(factor)
}

/// Bytes.
pub fn size(text: &str) -> Result<u64, String> {
    let unit = |name: &str| {
        Some(match name.strip_suffix('s').unwrap_or(name) {
            "" if name.is_empty() => 1,
            "b" | "byte" => 1,
            "kb" | "kilobyte" => 1_000,
            "mb" | "megabyte" => 1_000_000,
            "gb" | "gigabyte" => 1_000_000_000,
            "tb" | "terabyte" => 1_000_000_000_000,
            "kib" | "kibibyte" => 1 << 10,
            "mib" | "mebibyte" => 1 << 20,
            "gib" | "gibibyte" => 1 << 30,
            "tib" | "tebibyte" => 1 << 40,
            _ => return None,
        })
    };
    scaled(text, unit).ok_or(format!("'{text}' is not a size such as '50 KiB'"))
}

/// Nanoseconds, few enough to add to a clock.
pub fn time(text: &str) -> Result<u64, String> {
    let unit = |name: &str| {
        Some(match name {
            "ns" | "nsec" | "nsecs" | "nanosecond" | "nanoseconds" => 1,
            "us" | "usec" | "usecs" | "microsecond" | "microseconds" => MICROSECOND,
            "ms" | "msec" | "msecs" | "millisecond" | "milliseconds" => MILLISECOND,
            "" | "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
            "m" | "min" | "mins" | "minute" | "minutes" => 60 * SECOND,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600 * SECOND,
            _ => return None,
        })
    };
    scaled(text, unit)
        .filter(|time| *time < u64::MAX / 2)
        .ok_or(format!("'{text}' is not a time such as '250 ms'"))
}

pub fn integer<T: std::str::FromStr>(text: &str) -> Result<T, String> {
    let parsed = text.trim().parse();
    parsed.map_err(|_| format!("'{text}' is not a whole number in the allowed range"))
}

pub fn peer(text: &str) -> Result<Peer, String> {
    match text.trim().split_once(':') {
        Some((host, port)) if (1..=255).contains(&host.len()) => Ok(Peer {
            host: host.to_owned(),
            port: integer(port)?,
        }),
        _ => Err(format!("'{text}' is not a peer such as 'server1:80'")),
    }
}

/// A comma-separated list.
pub fn list<T>(item: fn(&str) -> Result<T, String>) -> impl Fn(&str) -> Result<Vec<T>, String> {
    move |text| text.split(',').map(item).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_scale_any_number() {
        let mut rng = fastrand::Rng::with_seed(1);
        for n in (0..200).map(|_| rng.u64(..1_000_000)) {
            assert_eq!(size(&format!("{n}")), Ok(n));
            assert_eq!(size(&format!("{n} KiB")), Ok(n * 1024));
            assert_eq!(size(&format!("{n} megabytes")), Ok(n * 1_000_000));
            assert_eq!(time(&format!("{n}")), Ok(n * SECOND));
            assert_eq!(time(&format!("{n} MS")), Ok(n * MILLISECOND));
            assert_eq!(time(&format!("{n} m")), Ok(n * 60 * SECOND));
        }
    }

    #[test]
    fn nonsense_and_overflow_are_errors() {
        for text in [
            "",
            "-1",
            "1.5 s",
            "5 parsecs",
            "99999999999 tib",
            "9999999 h",
        ] {
            assert!(size(text).is_err() && time(text).is_err(), "{text}");
        }
        assert!(size("5 s").is_err());
        for text in ["server", ":80", "server:70000", "a:1,"] {
            assert!(list(peer)(text).is_err(), "{text}");
        }
    }
}
