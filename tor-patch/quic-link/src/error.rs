//! Why a link ends, with its code on the wire and its text in Tor's log.

use std::ffi::CStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// One side closed the link in good order.
    Closed,
    /// The peer broke the rules for cells and streams.
    Protocol,
    /// The link went over a limit on memory.
    Resources,
    /// The peer did not answer in time.
    Timeout,
    /// The peer no longer knows this link.
    Reset,
    /// The peer closed the link with an error.
    Refused,
    /// QUIC or TLS failed.
    Transport,
}

impl Error {
    /// The application error code in our CONNECTION_CLOSE.
    pub fn wire_code(self) -> u64 {
        match self {
            Self::Closed => 0,
            Self::Protocol => 1,
            Self::Resources => 2,
            Self::Timeout => 3,
            Self::Reset | Self::Refused | Self::Transport => 4,
        }
    }

    pub fn describe(self) -> &'static CStr {
        match self {
            Self::Closed => c"closed",
            Self::Protocol => c"the peer broke the link protocol",
            Self::Resources => c"over a memory limit",
            Self::Timeout => c"no answer",
            Self::Reset => c"reset by the peer",
            Self::Refused => c"closed by the peer with an error",
            Self::Transport => c"QUIC or TLS error",
        }
    }
}

impl From<quiche::Error> for Error {
    fn from(error: quiche::Error) -> Self {
        match error {
            quiche::Error::StreamReset(_) | quiche::Error::StreamStopped(_) => Self::Protocol,
            _ => Self::Transport,
        }
    }
}

impl From<boring::error::ErrorStack> for Error {
    fn from(_: boring::error::ErrorStack) -> Self {
        Self::Transport
    }
}
