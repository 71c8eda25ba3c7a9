//! A counter is read and written in two steps, so two threads may draw the same ticket.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

pub fn draw(next: &AtomicU32, is_mended: bool) -> u32 {
    if is_mended {
        return next.fetch_add(1, SeqCst);
    }
    let ticket = next.load(SeqCst);
    next.store(ticket + 1, SeqCst);
    ticket
}

#[test]
fn tickets_differ() {
    let (next, is_mended) = (AtomicU32::new(0), std::env::var_os("MENDED").is_some());
    let [one, other] = std::thread::scope(|scope| {
        let threads = [(); 2].map(|()| scope.spawn(|| draw(&next, is_mended)));
        threads.map(|thread| thread.join().unwrap())
    });
    assert_ne!(one, other);
}
