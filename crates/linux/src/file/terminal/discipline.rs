//! What a terminal does to the bytes that pass through it.

use std::collections::VecDeque;

use bytemuck::{Pod, Zeroable};
use libc::{ECHO, ECHOCTL, ECHOE, ECHONL, ICANON, VEOF, VEOL, VERASE, VKILL, VWERASE};

const INPUT_BYTES_MAX: usize = 4095;
const OUTPUT_BYTES_MAX: usize = 65_536;
const SIGNAL_KEYS: [(usize, i32); 3] =
    [(libc::VINTR, libc::SIGINT), (libc::VQUIT, libc::SIGQUIT), (libc::VSUSP, libc::SIGTSTP)];

/// The kernel's `termios`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Modes {
    input: u32,
    output: u32,
    control: u32,
    local: u32,
    line: u8,
    pub keys: [u8; 19],
}

impl Default for Modes {
    fn default() -> Self {
        Self {
            input: libc::ICRNL | libc::IXON,
            output: libc::OPOST | libc::ONLCR,
            control: libc::B38400 | libc::CS8 | libc::CREAD,
            local: libc::ISIG
                | ICANON
                | ECHO
                | ECHOE
                | libc::ECHOK
                | ECHOCTL
                | libc::ECHOKE
                | libc::IEXTEN,
            line: 0,
            keys: [3, 28, 127, 21, 4, 0, 1, 0, 17, 19, 26, 0, 18, 15, 23, 22, 0, 0, 0],
        }
    }
}

impl Modes {
    pub fn has(&self, local_flag: u32) -> bool {
        self.local & local_flag != 0
    }
}

#[derive(Default)]
pub struct Discipline {
    modes: Modes,
    /// What is still being edited.
    line: Vec<u8>,
    /// A read takes no more than one of these. An empty one is an end of file.
    lines: VecDeque<Vec<u8>>,
    /// For the master to read.
    pub output: VecDeque<u8>,
}

impl Discipline {
    pub fn modes(&self) -> Modes {
        self.modes
    }

    pub fn set_modes(&mut self, modes: Modes) {
        if modes.has(ICANON) != self.modes.has(ICANON) {
            let all: Vec<_> = self.lines.drain(..).flatten().chain(self.line.drain(..)).collect();
            self.lines.extend(Some(all).filter(|all| !all.is_empty()));
        }
        self.modes = modes;
    }

    pub fn discard_input(&mut self) {
        self.line.clear();
        self.lines.clear();
    }

    pub fn has_input(&self) -> bool {
        !self.lines.is_empty()
    }

    pub fn input_bytes(&self) -> usize {
        self.lines.iter().map(Vec::len).sum()
    }

    pub fn takes_input(&self) -> bool {
        self.input_bytes().max(self.lines.len()) < INPUT_BYTES_MAX
    }

    pub fn takes_output(&self) -> bool {
        self.output.len() < OUTPUT_BYTES_MAX
    }

    pub fn read(&mut self, len: usize) -> Vec<u8> {
        match self.lines.front_mut() {
            Some(line) if line.len() > len => line.drain(..len).collect(),
            _ => self.lines.pop_front().unwrap_or_default(),
        }
    }

    pub fn show(&mut self, byte: u8) {
        let has = |flag| self.modes.output & libc::OPOST != 0 && self.modes.output & flag != 0;
        match byte {
            b'\n' if has(libc::ONLCR) => self.output.extend(b"\r\n"),
            b'\r' if has(libc::OCRNL) => self.output.push_back(b'\n'),
            _ => self.output.push_back(byte),
        }
    }

    /// Takes one byte from the master, and gives the signal that it stands for.
    pub fn press(&mut self, byte: u8) -> Option<i32> {
        let modes = self.modes;
        let byte = match byte {
            b'\r' if modes.input & libc::IGNCR != 0 => return None,
            b'\r' if modes.input & libc::ICRNL != 0 => b'\n',
            b'\n' if modes.input & libc::INLCR != 0 => b'\r',
            other => other,
        };
        let is = |key: usize| byte != 0 && modes.keys[key] == byte;
        if let Some((_, signal)) =
            SIGNAL_KEYS.into_iter().find(|&(key, _)| modes.has(libc::ISIG) && is(key))
        {
            if !modes.has(libc::NOFLSH) {
                self.discard_input();
            }
            self.echo(byte);
            return Some(signal);
        }
        if !modes.has(ICANON) {
            let mut all = self.lines.pop_back().unwrap_or_default();
            all.push(byte);
            self.lines.push_back(all);
            self.echo(byte);
        } else if is(VERASE) {
            self.erase_to(self.line.len().saturating_sub(1));
        } else if is(VKILL) {
            self.erase_to(0);
        } else if is(VWERASE) && modes.has(libc::IEXTEN) {
            let gap = self.line.trim_ascii_end().iter().rposition(u8::is_ascii_whitespace);
            self.erase_to(gap.map_or(0, |index| index + 1));
        } else if is(VEOF) {
            self.lines.push_back(std::mem::take(&mut self.line));
        } else if byte == b'\n' || is(VEOL) {
            self.lines.push_back(self.line.drain(..).chain([byte]).collect());
            self.echo(byte);
        } else if self.line.len() < INPUT_BYTES_MAX {
            self.line.push(byte);
            self.echo(byte);
        }
        None
    }

    fn shows_with_caret(&self, byte: u8) -> bool {
        self.modes.has(ECHOCTL) && byte.is_ascii_control() && !matches!(byte, b'\t' | b'\n')
    }

    fn echo(&mut self, byte: u8) {
        let is_line_end = byte == b'\n' && self.modes.has(ECHONL) && self.modes.has(ICANON);
        if !self.takes_output() || !self.modes.has(ECHO) && !is_line_end {
            return;
        }
        match self.shows_with_caret(byte) {
            true => self.output.extend([b'^', byte ^ 0x40]),
            false => self.show(byte),
        }
    }

    fn erase_to(&mut self, len: usize) {
        for byte in self.line.split_off(len) {
            if self.modes.has(ECHO) && self.modes.has(ECHOE) && self.takes_output() {
                let width = if self.shows_with_caret(byte) { 2 } else { 1 };
                self.output.extend(b"\x08 \x08".repeat(width));
            }
        }
    }
}
