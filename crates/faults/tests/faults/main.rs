mod clusters;
mod coverage;
mod effects;
mod futures;
mod partitions;
mod plans;
