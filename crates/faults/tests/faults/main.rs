mod clusters;
mod effects;
mod partitions;
mod plans;
