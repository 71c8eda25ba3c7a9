mod clusters;
mod coverage;
mod effects;
mod partitions;
mod plans;
