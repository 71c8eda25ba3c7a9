//! Puts a node's writes to `sdk.jsonl` back together into messages.
//!
//! Several processes and threads write to the one file, and a message may take several writes. So
//! each write continues its own writer's message, and a message ends with its last brace.

use elsewhen_linux::Writer;

use crate::properties::members::Nesting;

/// Beyond this many, the oldest counts as finished.
const UNFINISHED_MAX: usize = 256;

#[derive(Default)]
pub struct ReportStream {
    /// The latest last.
    unfinished: Vec<Message>,
}

#[derive(Default)]
struct Message {
    writer: Writer,
    bytes: Vec<u8>,
    nesting: Nesting,
}

impl ReportStream {
    /// Gives the messages that `bytes` complete, and any lines that are none.
    pub fn add(&mut self, writer: Writer, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut message = self.continued_by(writer, bytes).unwrap_or_default();
        let mut complete = Vec::new();
        for (index, &byte) in bytes.iter().enumerate() {
            // A message that lacks its end must not take the next one with it.
            if message.bytes.last() == Some(&b'\n') && starts_message(&bytes[index..]) {
                complete.push(std::mem::take(&mut message).bytes);
            }
            if message.bytes.is_empty() && byte.is_ascii_whitespace() {
                continue;
            }
            let depth = message.nesting.depth;
            message.bytes.push(byte);
            message.nesting.step(byte);
            let is_object = message
                .bytes
                .strip_prefix("\u{feff}".as_bytes())
                .unwrap_or(&message.bytes)
                .starts_with(b"{");
            if if is_object { depth == 1 && message.nesting.depth == 0 } else { byte == b'\n' } {
                complete.push(std::mem::take(&mut message).bytes);
            }
        }
        if !message.bytes.is_empty() {
            self.unfinished.push(Message { writer, ..message });
        }
        let excess = self.unfinished.len().saturating_sub(UNFINISHED_MAX);
        complete.extend(self.unfinished.drain(..excess).map(|message| message.bytes));
        complete
    }

    /// A goroutine changes threads, and a script's commands are processes of their own. So a write
    /// that cannot begin a message may go on with another writer's.
    fn continued_by(&mut self, writer: Writer, bytes: &[u8]) -> Option<Message> {
        let latest = |is_meant: &dyn Fn(&Writer) -> bool| {
            self.unfinished.iter().rposition(|it| is_meant(&it.writer))
        };
        let own =
            latest(&|other| *other == writer).or_else(|| latest(&|other| other.tid == writer.tid));
        let may_be_others = bytes.trim_ascii_start().first().is_some_and(|&first| first != b'{');
        let others = || {
            latest(&|other| other.file == writer.file)
                .or_else(|| latest(&|other| other.pid == writer.pid))
                .or_else(|| latest(&|_| true))
        };
        let index = own.or_else(|| others().filter(|_| may_be_others))?;
        Some(self.unfinished.remove(index))
    }

    /// What its writers left unfinished.
    pub fn take_rest(&mut self) -> Vec<Vec<u8>> {
        self.unfinished.drain(..).map(|message| message.bytes).collect()
    }
}

fn starts_message(bytes: &[u8]) -> bool {
    bytes
        .strip_prefix(b"{")
        .is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\"antithesis_"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each write comes with its thread, which is a process of its own.
    fn messages(writes: &[(i32, &str)]) -> Vec<String> {
        let mut stream = ReportStream::default();
        let mut write = |&(tid, text): &(i32, &str)| {
            stream.add(Writer { pid: tid, tid, file: tid as u64 }, text.as_bytes())
        };
        writes.iter().flat_map(&mut write).map(|it| String::from_utf8(it).unwrap()).collect()
    }

    #[test]
    fn writers_may_interleave_anywhere() {
        let writes =
            [(1, r#"{"a":"#), (2, r#"{"b":"}"#), (1, "{}}"), (2, r#""}"#), (1, "\n"), (2, "\n")];
        assert_eq!(messages(&writes), [r#"{"a":{}}"#, r#"{"b":"}"}"#]);
    }

    #[test]
    fn another_process_may_finish_a_message_and_a_message_may_have_several_lines() {
        assert_eq!(messages(&[(1, "{\"a\":\n"), (2, "7"), (3, "}\r\n")]), ["{\"a\":\n7}"]);
    }

    #[test]
    fn a_broken_line_costs_no_other() {
        let next = r#"{"antithesis_setup":{}}"#;
        for broken in ["plain \"text\n", "{\"a\": \"b\n"] {
            assert_eq!(messages(&[(1, broken), (1, next)]), [broken, next]);
        }
    }
}
