//! The reports that a program reads with `MSG_ERRQUEUE`.

use std::collections::VecDeque;

use libc::{EAGAIN, IP_RECVERR, IPV6_RECVERR, SOL_IP, SOL_IPV6};

use crate::address::Address;
use crate::ancillary::{Ancillary, Control};
use crate::error::{Error, Result};
use crate::inbox::Received;
use crate::network::Network;
use crate::poll::ERR;
use crate::socket::SocketId;

/// About as many as a default receive buffer holds.
const REPORTS_MAX: usize = 256;
const ORIGIN_ZERO_COPY: u8 = 5;
const CODE_COPIED: u8 = 1;

/// A `sock_extended_err`, and what comes with it.
#[derive(Clone, Default)]
pub(crate) struct Report {
    pub errno: i32,
    pub origin: u8,
    pub icmp_type: u8,
    pub code: u8,
    /// The first and the last of the sends whose memory is free again.
    pub sends: [u32; 2],
    pub offender: Option<Address>,
    pub destination: Option<Address>,
    pub quoted: Vec<u8>,
}

#[derive(Clone, Default)]
pub(crate) struct ErrorQueue {
    reports: VecDeque<Report>,
    zero_copy_sends: u32,
}

impl ErrorQueue {
    pub fn push(&mut self, report: Report) {
        if self.reports.len() < REPORTS_MAX {
            self.reports.push_back(report);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.reports.is_empty()
    }

    pub fn clear(&mut self) {
        self.reports.clear();
    }
}

impl Network {
    /// Says that a send with `MSG_ZEROCOPY` is done with its memory. As on Linux's virtual
    /// devices, that is because the bytes were copied after all.
    pub(crate) fn complete_zero_copy(&mut self, id: SocketId) {
        let queue = &mut self.sockets[id].common.errors;
        let send = queue.zero_copy_sends;
        queue.zero_copy_sends = send.wrapping_add(1);
        match queue.reports.back_mut().filter(|last| last.origin == ORIGIN_ZERO_COPY) {
            Some(last) => last.sends[1] = send,
            None => queue.push(Report {
                origin: ORIGIN_ZERO_COPY,
                code: CODE_COPIED,
                sends: [send; 2],
                ..Report::default()
            }),
        }
        self.wire.wake(id, ERR);
    }

    /// Takes the oldest report. It never blocks.
    pub fn receive_error(&mut self, id: SocketId, max: usize) -> Result<Received> {
        let common = &mut self.sockets[id].common;
        let mut report = common.errors.reports.pop_front().ok_or(Error::Errno(EAGAIN))?;
        if report.errno != 0 {
            common.error = common.errors.reports.front().map(|it| it.errno).filter(|&it| it != 0);
        }
        let (level, kind, address_bytes) = match common.is_ipv6 {
            true => (SOL_IPV6, IPV6_RECVERR, size_of::<libc::sockaddr_in6>()),
            false => (SOL_IP, IP_RECVERR, size_of::<libc::sockaddr_in>()),
        };
        let cause = u32::from_le_bytes([report.origin, report.icmp_type, report.code, 0]);
        let words = [report.errno as u32, cause, report.sends[0], report.sends[1]];
        let mut data = words.map(u32::to_le_bytes).concat();
        data.extend(report.offender.map_or(vec![0; address_bytes], |it| it.encode()));
        let controls = vec![Control { level, kind, data }];
        let full_length = report.quoted.len();
        report.quoted.truncate(max);
        Ok(Received {
            bytes: report.quoted,
            source: report.destination,
            full_length,
            ancillary: Ancillary { controls, ..Ancillary::default() },
        })
    }
}
