//! Stores one layer, uncompressed, once it has proved to be whole and within the limits.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use elsewhen_inputs::FILE_BYTES_MAX;
use tar::EntryType;

use crate::digest::{Digest, Watched, hash_while};
use crate::{Result, refuse};

pub const LAYER_BYTES_MAX: u64 = 16 << 30;
/// This limits long names and extended headers, because they are read into memory.
const HEADER_BYTES_MAX: u64 = 1 << 20;
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

pub fn is_compressed(start: &[u8]) -> bool {
    start.starts_with(GZIP_MAGIC) || start.starts_with(ZSTD_MAGIC)
}

/// Detects the compression from the first bytes, since a `docker save` archive does not state it.
pub fn decompressed<'a>(reader: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut reader = BufReader::with_capacity(1 << 16, reader);
    Ok(match reader.fill_buf()? {
        start if start.starts_with(GZIP_MAGIC) => {
            Box::new(flate2::bufread::MultiGzDecoder::new(reader))
        }
        start if start.starts_with(ZSTD_MAGIC) => {
            Box::new(ZstdFrames { source: reader, frame: Default::default() })
        }
        _ => Box::new(reader),
    })
}

/// Decodes a series of zstd frames. The library stops after one, and Podman writes many.
struct ZstdFrames<R> {
    source: R,
    frame: ruzstd::decoding::FrameDecoder,
}

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use ruzstd::decoding::BlockDecodingStrategy::UptoBlocks;
        use ruzstd::decoding::errors::{
            FrameDecoderError::ReadFrameHeaderError, ReadFrameHeaderError::SkipFrame,
        };
        while self.frame.can_collect() == 0 {
            if !self.frame.is_finished() {
                self.frame
                    .decode_blocks(&mut self.source, UptoBlocks(1))
                    .map_err(io::Error::other)?;
            } else if self.source.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                match self.frame.reset(&mut self.source) {
                    Err(ReadFrameHeaderError(SkipFrame { length, .. })) => {
                        io::copy(&mut (&mut self.source).take(length.into()), &mut io::sink())?;
                    }
                    other => other.map_err(io::Error::other)?,
                }
            }
        }
        self.frame.read(buffer)
    }
}

/// Decompresses all of `reader` into `output` while `inspect` reads along, and returns the digest
/// of the copy.
pub fn copy_within_limit(
    reader: impl Read,
    output: impl Write,
    inspect: impl FnOnce(&mut dyn Read) -> Result<()>,
) -> Result<Digest> {
    let (mut output, mut total) = (BufWriter::with_capacity(1 << 16, output), 0);
    let keep = |bytes: &[u8]| {
        total += bytes.len() as u64;
        if total > LAYER_BYTES_MAX {
            return Err(io::Error::other(format!(
                "unpacked, it passes the limit of {} GiB",
                LAYER_BYTES_MAX >> 30
            )));
        }
        output.write_all(bytes)
    };
    let digest = hash_while(Watched(decompressed(reader)?, keep), inspect)?;
    output.flush()?;
    Ok(digest)
}

/// Refuses an entry by its header, before its contents have been unpacked.
pub fn check_entries(reader: &mut dyn Read) -> Result<()> {
    // umoci omits the padding at the end, and Docker accepts that. The digest shows any real loss.
    let padded = reader.chain(io::repeat(0).take(1024));
    for entry in tar::Archive::new(padded).entries()?.raw(true) {
        let entry = entry?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let limit = match entry.header().entry_type() {
            EntryType::GNUSparse => {
                return refuse(format!("{name:?} is a sparse entry, which is not supported"));
            }
            EntryType::Regular | EntryType::Continuous => FILE_BYTES_MAX,
            _ => HEADER_BYTES_MAX,
        };
        if entry.size() > limit {
            return refuse(format!("the entry {name:?} passes the limit of {} MiB", limit >> 20));
        }
    }
    Ok(())
}
