//! A server's address, written `HOST:PORT`.

use std::str::FromStr;

use http::uri::Authority;

#[derive(Clone, Debug)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

#[derive(Debug, thiserror::Error)]
#[error("expected HOST:PORT, such as db1:2379")]
pub struct BadAddress;

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        let authority = Authority::from_str(text.trim()).map_err(|_| BadAddress)?;
        let port = authority.port_u16().filter(|_| !authority.host().is_empty());
        Ok(Self { host: authority.host().into(), port: port.ok_or(BadAddress)? })
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_needs_a_host_and_a_port() {
        for good in ["etcd1:2379", " 10.0.0.1:2379"] {
            assert_eq!(good.parse::<Address>().unwrap().to_string(), good.trim());
        }
        for bad in ["", "etcd1", ":2379", "etcd1:99999", "http://etcd1:2379", "etcd1:2379/v3"] {
            assert!(bad.parse::<Address>().is_err(), "{bad}");
        }
    }
}
