//! What the flags of `open` allow.

pub fn can_read(flags: i32) -> bool {
    matches!(flags & (libc::O_ACCMODE | libc::O_PATH), libc::O_RDONLY | libc::O_RDWR)
}

pub fn can_write(flags: i32) -> bool {
    matches!(flags & (libc::O_ACCMODE | libc::O_PATH), libc::O_WRONLY | libc::O_RDWR)
}
