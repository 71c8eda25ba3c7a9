//! How a running thread takes its signals.

pub mod fault;
pub mod frame;
pub mod growth;
pub mod handlers;
pub mod rseq;
