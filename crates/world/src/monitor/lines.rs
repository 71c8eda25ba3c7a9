//! Cuts a stream of bytes into lines of text.

/// A longer line is cut here, so that a guest cannot fill the host's memory with one.
const LINE_BYTES_MAX: usize = 1 << 20;

#[derive(Default)]
pub struct LineBuffer(Vec<u8>);

impl LineBuffer {
    /// Gives the lines that `bytes` complete, without their endings.
    pub fn add(&mut self, bytes: &[u8]) -> Vec<String> {
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let text = piece.strip_suffix(b"\n");
            self.0.extend(text.unwrap_or(piece));
            while self.0.len() > LINE_BYTES_MAX {
                lines.push(text_of(&self.0[..LINE_BYTES_MAX]));
                self.0.drain(..LINE_BYTES_MAX);
            }
            if text.is_some() {
                lines.push(text_of(&self.0));
                self.0.clear();
            }
        }
        lines
    }

    pub fn rest(self) -> Option<String> {
        (!self.0.is_empty()).then(|| text_of(&self.0))
    }
}

fn text_of(line: &[u8]) -> String {
    String::from_utf8_lossy(line.strip_suffix(b"\r").unwrap_or(line)).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_do_not_depend_on_how_writes_were_cut() {
        let mut buffer = LineBuffer::default();
        let lines: Vec<_> = "é\r\n\nb\nc".bytes().flat_map(|byte| buffer.add(&[byte])).collect();
        assert_eq!(lines, ["é", "", "b"]);
        assert_eq!(buffer.rest().as_deref(), Some("c"));
    }

    #[test]
    fn an_endless_line_is_cut() {
        let lines = LineBuffer::default().add(&vec![b'x'; 2 * LINE_BYTES_MAX + 1]);
        assert_eq!(lines.iter().map(String::len).collect::<Vec<_>>(), [LINE_BYTES_MAX; 2]);
    }
}
