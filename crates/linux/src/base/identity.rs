//! What every node says about its kernel and its hardware, whatever the host is.

pub const KERNEL_RELEASE: &str = "6.1.0-elsewhen";
pub const KERNEL_VERSION: &str = "#1 SMP PREEMPT_DYNAMIC";
pub const MEMORY_BYTES: u64 = 8 << 30;
pub const FREE_MEMORY_BYTES: u64 = 7 << 30;
pub const DISK_BYTES: u64 = 64 << 30;
pub const FREE_DISK_BYTES: u64 = 48 << 30;
/// What /proc calls `aio-max-nr`.
pub const AIO_EVENTS_MAX: u64 = 65_536;
