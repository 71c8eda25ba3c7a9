//! Finds the X.509 certificates among some of the host's files, and when each is valid.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use der::asn1::{AnyRef, GeneralizedTime, UtcTime};
use der::{Decode, Reader, SliceReader, Tag, Tagged};
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;

const EXTENSIONS: [&str; 6] = ["cer", "cert", "crt", "der", "jks", "pem"];
/// Every command pays for the walk, and a mounted folder may be huge.
const NAMES_MAX: usize = 5_000;
const FILE_BYTES_MAX: u64 = 1 << 20;

/// Each period is in seconds from the start of 1970. What cannot be read is passed over.
pub fn periods_in(places: Vec<PathBuf>) -> Vec<RangeInclusive<u64>> {
    // The nearest names go first, and in a fixed order, so that the bound cuts every walk alike.
    let (mut pending, mut periods, mut names) = (VecDeque::from(places), Vec::new(), 0);
    while let Some(path) = pending.pop_front() {
        match fs::metadata(&path) {
            Ok(found) if found.is_dir() && names < NAMES_MAX => {
                let entries = fs::read_dir(&path).into_iter().flatten().flatten();
                let mut kept: Vec<_> = entries
                    .inspect(|_| names += 1)
                    .filter(|it| is_worth_entering(it) || may_hold_one(&it.path()))
                    .map(|it| it.path())
                    .collect();
                kept.sort();
                pending.extend(kept);
            }
            Ok(found)
                if found.is_file() && found.len() <= FILE_BYTES_MAX && may_hold_one(&path) =>
            {
                periods.extend(periods_of_file(&fs::read(&path).unwrap_or_default()));
            }
            _ => {}
        }
    }
    periods
}

fn is_worth_entering(entry: &fs::DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir())
        && ![".git", "elsewhen-runs"].map(OsStr::new).contains(&&*entry.file_name())
        && !["/dev", "/proc", "/sys"].map(Path::new).contains(&&*entry.path())
}

fn may_hold_one(path: &Path) -> bool {
    path.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it.eq_ignore_ascii_case(known)))
}

/// A binary file may hold certificates anywhere, as Java's key stores do.
fn periods_of_file(bytes: &[u8]) -> Vec<RangeInclusive<u64>> {
    const LONG_SEQUENCE: [u8; 2] = [0x30, 0x82];
    let in_text = CertificateDer::pem_slice_iter(bytes).map_while(Result::ok);
    let starts = (0..bytes.len()).filter(|&start| bytes[start..].starts_with(&LONG_SEQUENCE));
    let in_binary = starts.filter_map(|start| period(&bytes[start..]));
    in_text.filter_map(|certificate| period(&certificate)).chain(in_binary).collect()
}

/// Of the certificate that `bytes` start with. Its first part has one field that is a pair of times.
fn period(bytes: &[u8]) -> Option<RangeInclusive<u64>> {
    let signed_part = values(values(bytes).next()?.value()).next()?;
    values(signed_part.value()).find_map(|field| {
        let mut times = values(field.value()).map(seconds);
        Some(times.next()??..=times.next()??)
    })
}

fn values(bytes: &[u8]) -> impl Iterator<Item = AnyRef<'_>> {
    let mut reader = SliceReader::new(bytes).ok();
    std::iter::from_fn(move || AnyRef::decode(reader.as_mut().filter(|it| !it.is_finished())?).ok())
}

fn seconds(time: AnyRef) -> Option<u64> {
    let since = match time.tag() {
        Tag::UtcTime => time.decode_as::<UtcTime>().ok()?.to_unix_duration(),
        _ => time.decode_as::<GeneralizedTime>().ok()?.to_unix_duration(),
    };
    Some(since.as_secs())
}
