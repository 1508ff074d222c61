//! The few Linux calls that the standard library lacks. Times are nanoseconds.

use std::io;
use std::os::fd::RawFd;

pub const MICROSECOND: u64 = 1_000;
pub const MILLISECOND: u64 = 1_000_000;
pub const SECOND: u64 = 1_000_000_000;

/// Turns a system call's return value into a result.
pub fn check<T: Default + PartialOrd>(value: T) -> io::Result<T> {
    if value < T::default() {
        return Err(io::Error::last_os_error());
    }
    Ok(value)
}

fn clock(id: libc::clockid_t) -> u64 {
    let mut time = timespec(0);
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(id, &mut time) };
    time.tv_sec as u64 * SECOND + time.tv_nsec as u64
}

fn timespec(nanoseconds: u64) -> libc::timespec {
    libc::timespec {
        tv_sec: (nanoseconds / SECOND) as _,
        tv_nsec: (nanoseconds % SECOND) as _,
    }
}

pub fn monotonic() -> u64 {
    clock(libc::CLOCK_MONOTONIC)
}

/// Time since the Unix epoch: the clock of the kernel's packet timestamps.
pub fn realtime() -> u64 {
    clock(libc::CLOCK_REALTIME)
}

/// Waits until a descriptor has one of its `POLL*` events, and says which ones do.
pub fn poll<const N: usize>(wanted: [(RawFd, i16); N], timeout: u64) -> io::Result<[bool; N]> {
    let mut fds = wanted.map(|(fd, events)| libc::pollfd {
        fd,
        events,
        revents: 0,
    });
    let timeout = timespec(timeout);
    // SAFETY: `fds` has N entries, and both pointers outlive the call.
    let result = unsafe { libc::ppoll(fds.as_mut_ptr(), N as _, &timeout, std::ptr::null()) };
    match check(result) {
        Err(error) if error.kind() != io::ErrorKind::Interrupted => Err(error),
        _ => Ok(fds.map(|fd| fd.revents != 0)),
    }
}

/// Sets a socket option to a plain C value.
pub fn set_option<T>(fd: RawFd, level: i32, name: i32, value: &T) -> io::Result<()> {
    let pointer = std::ptr::from_ref(value).cast();
    // SAFETY: the kernel reads `size_of::<T>()` bytes of a live `T`.
    check(unsafe { libc::setsockopt(fd, level, name, pointer, size_of::<T>() as _) }).map(drop)
}

/// Asks to run promptly after each sleep. True if real-time priority was granted.
///
/// Without the privilege it asks for the shortest time slice, which from Linux 6.12 lets a
/// waking task go first.
pub fn wake_promptly() -> bool {
    /// `struct sched_attr` of sched_setattr(2).
    #[repr(C)]
    #[derive(Default)]
    struct Attributes {
        size: u32,
        policy: u32,
        flags: u64,
        nice: i32,
        priority: u32,
        runtime: u64,
        deadline: u64,
        period: u64,
    }
    let apply = |mut attributes: Attributes| {
        attributes.size = size_of::<Attributes>() as u32;
        // SAFETY: `attributes` has the kernel's layout and states its own size.
        unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &attributes, 0) == 0 }
    };
    // SAFETY: neither call takes a pointer.
    let nice = unsafe {
        libc::prctl(libc::PR_SET_TIMERSLACK, MICROSECOND);
        libc::getpriority(libc::PRIO_PROCESS, 0)
    };
    let real_time = apply(Attributes {
        policy: libc::SCHED_FIFO as u32,
        priority: 1,
        ..Attributes::default()
    });
    if !real_time {
        apply(Attributes {
            nice,
            runtime: 100 * MICROSECOND,
            ..Attributes::default()
        });
    }
    real_time
}
