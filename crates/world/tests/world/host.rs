//! The host and its guests stay apart.

use std::io::ErrorKind;
use std::net::TcpListener;

use crate::trial::run;

#[test]
fn a_guest_changes_no_file_of_the_host() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["changed", "removed"] {
        std::fs::write(folder.path().join(name), "host").unwrap();
    }
    let compose = format!(
        "services: {{a: {{image: host, volumes: ['{}:/v'], working_dir: /v, \
         command: sh -c 'echo guest > changed; rm removed; touch added; cat changed; ls'}}}}",
        folder.path().display()
    );
    assert_eq!(run(&compose, 5).lines_of("a"), ["guest", "added", "changed"]);
    for name in ["changed", "removed"] {
        assert_eq!(std::fs::read_to_string(folder.path().join(name)).unwrap(), "host");
    }
    assert!(!folder.path().join("added").exists());
}

#[test]
fn a_guest_reaches_no_socket_of_the_host() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let compose = format!(
        "services: {{a: {{image: host, command: bash -c 'true </dev/tcp/127.0.0.1/{port}'}}}}"
    );
    assert!(run(&compose, 5).lines_of("a")[0].ends_with("Connection refused"));
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}
