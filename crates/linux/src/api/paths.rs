//! The files that the simulator adds to every node.

/// Where every node has the `elsewhen` binary.
pub const OWN_PROGRAM_PATH: &str = "/usr/local/bin/elsewhen";
/// Where every node has the library that Antithesis's SDKs load.
pub const LIBRARY_PATH: &str = "/usr/lib/libvoidstar.so";
/// The command that asks for [`crate::Event::QuietWanted`].
pub const STOP_FAULTS_PATH: &str = "/usr/lib/elsewhen/stop-faults";
/// What guests write to a `.jsonl` file in this folder also comes out as [`crate::Event::Appended`].
pub const OUTPUT_FOLDER: &str = "/run/elsewhen";
pub const REPORT_PATH: &str = "/run/elsewhen/sdk.jsonl";
/// This one comes out as [`crate::Stream::History`] instead.
pub const HISTORY_PATH: &str = "/run/elsewhen/history.jsonl";
