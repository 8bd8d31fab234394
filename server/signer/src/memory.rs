//! Keeping keys out of swap and of core dumps, where they would outlive their erasure.
use std::{fs, hint::black_box, io};

/// More than the signer's deepest call takes.
const STACK_BYTES: usize = 64 << 10;

/// Forbids core dumps and other processes' debuggers, and locks memory. Call it from the thread that will sign.
///
/// All of the process is locked where no limit applies. Under a limit that would make later allocations fail, so only
/// this thread's stack and each signer's state are. Gives a warning if the rest could then reach a swap device.
pub fn protect() -> io::Result<Option<&'static str>> {
    set_limit(libc::RLIMIT_CORE as _, 0, 0)?;
    // SAFETY: this option takes one number, and no pointer.
    check(unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong) })?;
    if lock_all()? {
        return Ok(None);
    }
    lock_stack();
    let has_swap = fs::read_to_string("/proc/swaps").is_ok_and(|swaps| swaps.lines().count() > 1);
    Ok(has_swap.then_some(
        "this machine swaps, and not all memory could be locked; raise `ulimit -l`, or LimitMEMLOCK, to unlimited",
    ))
}

fn lock_all() -> io::Result<bool> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the structure outlives the call.
    check(unsafe { libc::getrlimit(libc::RLIMIT_MEMLOCK, &mut limit) })?;
    // Under a limit of zero, the call succeeds only for a process that is exempt.
    let trial = if limit.rlim_max == libc::RLIM_INFINITY { libc::RLIM_INFINITY } else { 0 };
    set_limit(libc::RLIMIT_MEMLOCK as _, trial, limit.rlim_max)?;
    // SAFETY: it takes flags alone.
    let is_locked = unsafe { libc::mlockall(libc::MCL_CURRENT | libc::MCL_FUTURE | libc::MCL_ONFAULT) } == 0;
    set_limit(libc::RLIMIT_MEMLOCK as _, limit.rlim_max, limit.rlim_max)?;
    Ok(is_locked)
}

/// The pages of this frame are those that the caller's later calls will use.
#[inline(never)]
fn lock_stack() {
    let frame = black_box([0u8; STACK_BYTES]);
    lock(black_box(&frame));
}

/// Locks the pages that hold these values, if the limit allows.
pub(crate) fn lock<T>(values: &[T]) {
    // SAFETY: the range is mapped, and locking changes none of it.
    unsafe { libc::mlock(values.as_ptr().cast(), size_of_val(values)) };
}

fn set_limit(resource: libc::c_int, soft: libc::rlim_t, hard: libc::rlim_t) -> io::Result<()> {
    // SAFETY: the structure outlives the call.
    check(unsafe { libc::setrlimit(resource as _, &libc::rlimit { rlim_cur: soft, rlim_max: hard }) })
}

fn check(result: libc::c_int) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
