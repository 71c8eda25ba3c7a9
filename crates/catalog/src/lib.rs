//! Finds the assertions in Python and Java programs without running them, so that one that is
//! never reached can be reported. Go and Rust programs declare their own.
//!
//! It finds only calls of Antithesis's SDK whose message is a literal.

mod java;
mod python;

/// A larger source or class file is skipped, since it is likely to be generated data.
const FILE_BYTES_MAX: u64 = 16 << 20;

/// A message, and the `display_type` that the SDK gives it.
pub type Assertion = (String, &'static str);

pub fn can_scan(file_name: &str) -> bool {
    [".py", ".class", ".jar"].iter().any(|ending| file_name.ends_with(ending))
}

/// A file that cannot be parsed counts as having no assertions.
pub fn scan(file_name: &str, bytes: &[u8]) -> Vec<Assertion> {
    match file_name.rsplit('.').next() {
        Some("jar") => java::scan_archive(bytes, 1),
        _ if bytes.len() as u64 > FILE_BYTES_MAX => None,
        Some("class") => java::scan_class(bytes.to_vec()),
        _ => python::scan(&String::from_utf8_lossy(bytes)),
    }
    .unwrap_or_default()
}

/// Finds the kind of assertion from the name of the SDK's function, in either language's spelling.
fn display_type(function: &str) -> Option<&'static str> {
    let name = function.replace('_', "").to_ascii_lowercase();
    let stem = name
        .trim_end_matches("orequalto")
        .trim_end_matches("greaterthan")
        .trim_end_matches("lessthan");
    match stem {
        "always" | "alwayssome" => Some("Always"),
        "alwaysorunreachable" => Some("AlwaysOrUnreachable"),
        "sometimes" | "sometimesall" => Some("Sometimes"),
        "reachable" => Some("Reachable"),
        "unreachable" => Some("Unreachable"),
        _ => None,
    }
}
