//! Reads a report of Go's race detector, or of a sanitizer of LLVM or GCC.

/// A report that has gone on for this long has lost its end.
const LINES_MAX: usize = 1_000;
/// The first two stacks show the accesses. The rest only show where threads and blocks began.
const STACKS_MAX: usize = 2;
const FRAMES_MAX: usize = 32;
const FRAMES_SHOWN: usize = 3;
/// These start the names of the sanitizers' own functions.
const OWN_PREFIXES: [&str; 7] = [
    "__interceptor_",
    "___interceptor_",
    "__asan",
    "__tsan",
    "__msan",
    "__sanitizer",
    "runtime.race",
];

/// A function, and its place.
pub type Frame = (String, String);

#[derive(Clone, Debug)]
pub struct Report {
    /// Such as `AddressSanitizer: heap-use-after-free`.
    pub kind: String,
    /// Each with the words that introduce it.
    stacks: Vec<(String, Vec<Frame>)>,
    /// The line before, unless it was a frame.
    title: Option<String>,
    has_all_stacks: bool,
    lines: usize,
}

impl Report {
    pub fn begin(line: &str) -> Option<Self> {
        let (_, rest) = line.split_once("ERROR: ").or(line.split_once("WARNING: "))?;
        let kind = match rest.split_once("Sanitizer: ") {
            _ if rest == "DATA RACE" => "data race".into(),
            Some((tool, what)) if ["Address", "Thread", "Memory", "Leak"].contains(&tool) => {
                let words = what
                    .split(' ')
                    .take_while(|it| !["on", "in"].contains(it) && !it.starts_with(['(', '0']));
                format!("{tool}Sanitizer: {}", words.collect::<Vec<_>>().join(" "))
            }
            _ => return None,
        };
        Some(Self {
            kind,
            stacks: Vec::new(),
            title: Some(String::new()),
            has_all_stacks: false,
            lines: 0,
        })
    }

    /// Says whether that was its last line.
    pub fn read(&mut self, line: &str) -> bool {
        self.lines += 1;
        let text = line.trim();
        if let Some(frame) = numbered_frame(text).or_else(|| go_function(line)) {
            self.add(frame);
        } else if let Some((_, place)) =
            self.go_frame_without_place().filter(|_| line.starts_with("      "))
        {
            *place = text.split(" +0x").next().unwrap_or(text).into();
        } else if !text.starts_with("==") {
            self.title = Some(title_of(text));
        }
        text.starts_with("SUMMARY: ") || text == "==================" || self.lines == LINES_MAX
    }

    fn add(&mut self, frame: Frame) {
        if let Some(title) = self.title.take() {
            self.has_all_stacks |= self.stacks.len() == STACKS_MAX
                || title.contains("created")
                || title.contains("allocated") && !self.stacks.is_empty();
            if !self.has_all_stacks {
                self.stacks.push((title, Vec::new()));
            }
        }
        let is_own = OWN_PREFIXES.iter().any(|prefix| frame.0.starts_with(prefix));
        if let Some((_, frames)) = self.stacks.last_mut()
            && !(self.has_all_stacks || is_own || frames.len() == FRAMES_MAX)
        {
            frames.push(frame);
        }
    }

    fn go_frame_without_place(&mut self) -> Option<&mut Frame> {
        self.stacks.last_mut()?.1.last_mut().filter(|frame| frame.1.is_empty())
    }

    /// The kind, and the top of each stack.
    pub fn headline(&self) -> String {
        let stacks = self.stacks.iter().map(|(title, frames)| {
            let shown = frames.iter().take(FRAMES_SHOWN).map(|(function, place)| {
                format!("{function} ({})", place.rsplit('/').next().unwrap_or(place))
            });
            format!("{title} in {}", shown.collect::<Vec<_>>().join(" < ")).trim_start().into()
        });
        format!("{}: {}", self.kind, stacks.collect::<Vec<String>>().join("; "))
    }

    /// Either side of a race may come first, so these are in an order of their own.
    pub fn stacks(&self) -> Vec<&[Frame]> {
        let mut stacks: Vec<_> = self.stacks.iter().map(|(_, frames)| &frames[..]).collect();
        stacks.sort();
        stacks
    }
}

/// Reads `#1 0x4011d6 in main x.c:9`, or `#1 main x.c:9 (x+0x11d6)`.
fn numbered_frame(text: &str) -> Option<Frame> {
    let (number, rest) = text.strip_prefix('#')?.split_once(' ')?;
    number.parse::<u32>().ok()?;
    let rest = if rest.starts_with("0x") { rest.split_once(' ')?.1.trim_start() } else { rest };
    let rest = rest.strip_prefix("in ").unwrap_or(rest);
    let rest = rest.split(" (BuildId: ").next().unwrap_or(rest);
    let (rest, module) = match rest.rsplit_once('(').filter(|(_, module)| module.contains("+0x")) {
        Some((rest, module)) => (rest.trim_end(), module.trim_end_matches(')')),
        None => (rest, ""),
    };
    let rest = rest.trim_end_matches("<null>").trim_end();
    let (function, place) = rest
        .rsplit_once(' ')
        .filter(|(_, it)| it.contains([':', '/']) && !it.ends_with(')'))
        .unwrap_or((rest, module));
    // Without symbols, only the place tells one function from another.
    let is_unknown = function.is_empty() || function == "<null>";
    Some((if is_unknown { module.rsplit('/').next()? } else { function }.into(), place.into()))
}

/// Go gives the place on the next line.
fn go_function(line: &str) -> Option<Frame> {
    let function = line.strip_prefix("  ")?.strip_suffix("()")?;
    (!function.starts_with(' ')).then(|| (function.into(), String::new()))
}

/// Makes `previous write` of `Previous write of size 4 at 0x10 by thread T1:`.
fn title_of(text: &str) -> String {
    let text = if text.ends_with(':') || text.contains(" of size ") { text } else { "" };
    let words =
        text.trim_end_matches(':').split(' ').take_while(|it| !["of", "at", "by"].contains(it));
    words.collect::<Vec<_>>().join(" ").to_lowercase()
}
