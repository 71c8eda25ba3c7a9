//! Why a command stopped, and the exit statuses.

use elsewhen_search::Conclusion;
pub use elsewhen_search::SearchError as Error;

pub const HELD: u8 = 0;
pub const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
pub const NO_VERDICT: u8 = 3;
/// Under `exec` the other statuses belong to the program.
pub const EXEC_ERROR: u8 = 125;

pub fn status(error: &Error) -> u8 {
    match error {
        Error::Input(_) => BAD_INPUT,
        Error::Internal(_) => NO_VERDICT,
    }
}

pub fn status_of(conclusion: Conclusion) -> u8 {
    match conclusion {
        Conclusion::Held => HELD,
        Conclusion::Failed => FAILED,
        Conclusion::NoVerdict => NO_VERDICT,
    }
}
