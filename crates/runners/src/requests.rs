//! Tells a test that gave up on a request from one that got a wrong answer, by its message.

/// What common clients and proxies say when a request gets no proper answer.
const PHRASES: [&str; 44] = [
    "connection refused",
    "connection reset",
    "connection aborted",
    "connection closed",
    "connection lost",
    "connection broken",
    "incompleteread",
    "incompletemessage",
    "premature e",
    "remoteprotocolerror",
    "closed the connection",
    "server disconnected",
    "broken pipe",
    "socket hang up",
    "other side closed",
    "unexpected eof",
    ": eof",
    "no route to host",
    "no such host",
    "name resolution",
    "read timed out",
    "i/o timeout",
    "max retries exceeded",
    "fetch failed",
    "error sending request",
    "econnre",
    "etimedout",
    "connectionerror",
    "connecterror",
    "connectexception",
    "socketexception",
    "readtimeout",
    "remotedisconnected",
    "operationalerror",
    "internal server error",
    "bad gateway",
    "gateway time",
    "service unavailable",
    "code = unavailable",
    "statuscode.unavailable",
    // A page of errors is no JSON.
    "jsondecodeerror",
    "is not valid json",
    "unexpected token '<'",
    "invalid character '<'",
];
const SERVER_ERRORS: [&str; 4] = ["500", "502", "503", "504"];
/// A number such as 500 is a status only beside one of these.
const SIGNS_OF_STATUS: [&str; 13] = [
    "status", "http", "code", "200", "201", "202", "204", "400", "401", "403", "404", "409", "422",
];

pub fn is_failed_request(message: &str) -> bool {
    let text = message.to_lowercase();
    let has_word = |words: &[&str]| {
        text.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| words.contains(&word))
    };
    PHRASES.iter().any(|phrase| text.contains(phrase))
        || has_word(&SERVER_ERRORS) && has_word(&SIGNS_OF_STATUS)
}
