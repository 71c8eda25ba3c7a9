//! gdb reads the program and its libraries from the node, so their symbols always match.

use gdbstub::common::Pid;
use gdbstub::target::TargetResult;
use gdbstub::target::ext::auxv::Auxv;
use gdbstub::target::ext::exec_file::ExecFile;
use gdbstub::target::ext::host_io::*;

use crate::{Session, fill};

impl Auxv for Session<'_> {
    fn get_auxv(&self, offset: u64, len: usize, buffer: &mut [u8]) -> TargetResult<usize, Self> {
        Ok(fill(buffer, &self.state.auxiliary, offset).min(len))
    }
}

impl ExecFile for Session<'_> {
    fn get_exec_file(
        &self,
        _: Option<Pid>,
        offset: u64,
        len: usize,
        buffer: &mut [u8],
    ) -> TargetResult<usize, Self> {
        Ok(fill(buffer, &self.state.program, offset).min(len))
    }
}

impl Session<'_> {
    fn read(
        &mut self,
        descriptor: u32,
        offset: u64,
        len: usize,
    ) -> HostIoResult<(u64, Vec<u8>), Self> {
        let path =
            self.files.get(descriptor as usize).ok_or(HostIoError::Errno(HostIoErrno::EBADF))?;
        let read = self.rewinder.read_file(path, offset, len as u64).map_err(HostIoError::Fatal)?;
        read.ok_or(HostIoError::Errno(HostIoErrno::ENOENT))
    }
}

impl HostIo for Session<'_> {
    fn support_open(&mut self) -> Option<HostIoOpenOps<'_, Self>> {
        Some(self)
    }

    fn support_close(&mut self) -> Option<HostIoCloseOps<'_, Self>> {
        Some(self)
    }

    fn support_pread(&mut self) -> Option<HostIoPreadOps<'_, Self>> {
        Some(self)
    }

    fn support_fstat(&mut self) -> Option<HostIoFstatOps<'_, Self>> {
        Some(self)
    }
}

impl HostIoOpen for Session<'_> {
    fn open(
        &mut self,
        path: &[u8],
        flags: HostIoOpenFlags,
        _: HostIoOpenMode,
    ) -> HostIoResult<u32, Self> {
        if flags.intersects(HostIoOpenFlags::O_WRONLY | HostIoOpenFlags::O_RDWR) {
            return Err(HostIoError::Errno(HostIoErrno::EROFS));
        }
        let descriptor = self.files.len() as u32;
        self.files.push(String::from_utf8_lossy(path).into());
        self.read(descriptor, 0, 0).map(|_| descriptor)
    }
}

/// A descriptor holds nothing but its path.
impl HostIoClose for Session<'_> {
    fn close(&mut self, _: u32) -> HostIoResult<(), Self> {
        Ok(())
    }
}

impl HostIoPread for Session<'_> {
    fn pread(
        &mut self,
        descriptor: u32,
        len: usize,
        offset: u64,
        buffer: &mut [u8],
    ) -> HostIoResult<usize, Self> {
        let (_, bytes) = self.read(descriptor, offset, len.min(buffer.len()))?;
        Ok(fill(buffer, &bytes, 0))
    }
}

impl HostIoFstat for Session<'_> {
    fn fstat(&mut self, descriptor: u32) -> HostIoResult<HostIoStat, Self> {
        let (st_size, _) = self.read(descriptor, 0, 0)?;
        Ok(HostIoStat {
            st_dev: 0,
            st_ino: descriptor,
            st_mode: HostIoOpenMode::S_IFREG | HostIoOpenMode::S_IRUSR,
            st_nlink: 1,
            st_uid: 0,
            st_gid: 0,
            st_rdev: 0,
            st_size,
            st_blksize: 512,
            st_blocks: st_size.div_ceil(512),
            st_atime: 0,
            st_mtime: 0,
            st_ctime: 0,
        })
    }
}
