//! Rules for names and for paths on a node.

use super::Context;
use crate::{error::Result, syntax::node::Node};

/// Linux's `HOST_NAME_MAX`.
const HOST_NAME_BYTES_MAX: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum NameError {
    #[error(
        "`{0}` cannot be a host name: use letters, digits, `_`, `-` and single dots, start with \
         a letter or digit, and stay within {HOST_NAME_BYTES_MAX} characters"
    )]
    Malformed(String),
    #[error("`{0}` cannot be a host name: it already means an address")]
    Address(String),
    #[error("the name `{name}` already belongs to the service `{owner}`")]
    Taken { name: String, owner: String },
}

pub fn check(name: &str) -> Result<(), NameError> {
    if name.len() > HOST_NAME_BYTES_MAX
        || !name.starts_with(|c: char| c.is_ascii_alphanumeric())
        || !name.split('.').all(|label| !label.is_empty() && label.chars().all(is_word))
    {
        return Err(NameError::Malformed(name.into()));
    }
    // Resolvers ignore case, and take even `1` for an IPv4 address.
    if name.eq_ignore_ascii_case("localhost")
        || name.chars().all(|c| c.is_ascii_digit() || c == '.')
    {
        return Err(NameError::Address(name.into()));
    }
    Ok(())
}

/// Reserves `name` for `service` in every node's /etc/hosts.
pub fn claim(name: &str, service: &str, context: &mut Context) -> Result<(), NameError> {
    check(name)?;
    let owner =
        context.host_names.entry(name.to_ascii_lowercase()).or_insert_with(|| service.into());
    if owner != service {
        return Err(NameError::Taken { name: name.into(), owner: owner.clone() });
    }
    Ok(())
}

pub fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// What Compose keeps of a project's name.
pub fn for_project(name: &str) -> String {
    let kept: String = name.to_lowercase().chars().filter(|&c| is_word(c)).collect();
    kept.trim_start_matches(['_', '-']).into()
}

/// An absolute path with no `.`, `..` or spare slash.
pub fn absolute_path(written: &str, node: &Node) -> Result<String> {
    if !written.starts_with('/') {
        return Err(node.error(format_args!("`{written}` must be an absolute path")));
    }
    let mut parts = Vec::new();
    for part in written.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    Ok(format!("/{}", parts.join("/")))
}
