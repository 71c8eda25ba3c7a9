//! The three languages in a project: YAML, `${…}` and env files.

pub mod env_file;
pub mod interpolate;
pub mod node;
mod quantity;
pub mod yaml;
