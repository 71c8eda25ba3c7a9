//! A registry, with the credentials that `docker login` or `podman login` has stored.

use std::io::{self, Cursor, Read};
use std::net::SocketAddr;
use std::pin::Pin;
use std::time::Duration;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use elsewhen_project::FoundImage;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use tokio::runtime::Runtime;
use tokio_stream::{Stream, StreamExt};

use crate::digest::Digest;
use crate::import::Importer;
use crate::manifest::{self, Document};
use crate::{Error, Result, refuse};

const MEDIA_TYPES: [&str; 4] = [
    OCI_IMAGE_INDEX_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
    IMAGE_MANIFEST_MEDIA_TYPE,
];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(60);
/// Where Docker files the credentials for its own registry.
const DOCKER_HUB: (&str, &str) = ("docker.io", "https://index.docker.io/v1/");

struct Registry {
    runtime: Runtime,
    client: Client,
    reference: Reference,
    login: RegistryAuth,
}

/// A tag can move, so it is looked up each time unless the registry is unreachable. An image that
/// is named by its digest comes straight from the cache.
pub fn fetch(name: &str, importer: &Importer) -> Result<FoundImage> {
    // The parser's own message would repeat a password that was written into the name.
    let reference: Reference =
        name.parse().or_else(|_| refuse("this is no valid name for an image"))?;
    let name = reference.whole();
    if let Some(found) = reference.digest().and_then(|_| importer.recall(&name)) {
        return Ok(found);
    }
    match Registry::new(reference, importer)?.pull(importer) {
        Err(Error::Unreachable(cause)) => {
            let found = importer.recall(&name).ok_or_else(|| Error::Refused(cause.clone()))?;
            (importer.progress)(&format!("{cause}; using the copy in the cache"));
            Ok(found)
        }
        other => other,
    }
}

/// Finds the stored credentials. A credential helper's errors are never shown, since they may hold
/// a secret.
fn login(host: &str, importer: &Importer) -> RegistryAuth {
    use CredentialRetrievalError::{ConfigNotFound, ConfigReadError, NoCredentialConfigured};
    let docker =
        docker_credential::get_credential(if host == DOCKER_HUB.0 { DOCKER_HUB.1 } else { host });
    match docker.or_else(|error| docker_credential::get_podman_credential(host).or(Err(error))) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            return RegistryAuth::Basic(user, password);
        }
        Ok(DockerCredential::IdentityToken(token)) => {
            return RegistryAuth::Basic("<token>".into(), token);
        }
        Err(ConfigNotFound | ConfigReadError | NoCredentialConfigured) => {}
        Err(_) => (importer.progress)(&format!(
            "no credentials for {host} could be read, so none are sent"
        )),
    }
    RegistryAuth::Anonymous
}

impl Registry {
    fn new(reference: Reference, importer: &Importer) -> Result<Self> {
        let host = reference.registry();
        // A registry on loopback needs no TLS, as in Docker.
        let is_loopback = host.split(':').next() == Some("localhost")
            || host.parse().is_ok_and(|it: SocketAddr| it.ip().is_loopback());
        // This fails only if an earlier pull has already installed the provider.
        #[allow(deprecated, reason = "the other provider is a large C build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let config = ClientConfig {
            protocol: if is_loopback { ClientProtocol::Http } else { ClientProtocol::Https },
            connect_timeout: Some(CONNECT_TIMEOUT),
            read_timeout: Some(READ_TIMEOUT),
            ..ClientConfig::default()
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let client = Client::try_from(config).map_err(|error| explain(error, host))?;
        Ok(Self { runtime, client, login: login(host, importer), reference })
    }

    fn pull(&self, importer: &Importer) -> Result<FoundImage> {
        let pinned = self
            .reference
            .digest()
            .map(|it| Digest::try_from(it.to_owned()))
            .transpose()
            .map_err(Error::Refused)?;
        let top: Document = manifest::parse(&self.manifest(pinned.as_ref())?, "manifest")?;
        let (config, layers) = top.resolve(|digest| self.manifest(Some(digest)))?;
        let configuration = manifest::read(self.blob(&config)?, Some(&config))?;
        let found = importer.import(&configuration, |number| match layers.get(number) {
            Some(digest) => Ok((Box::new(self.blob(digest)?), Some(digest))),
            None => refuse("the manifest lacks it"),
        })?;
        importer.remember(&self.reference.whole(), &configuration).map(|()| found)
    }

    fn wait<T>(&self, request: impl Future<Output = oci_client::errors::Result<T>>) -> Result<T> {
        self.runtime.block_on(request).map_err(|error| explain(error, self.reference.registry()))
    }

    /// Fetches the manifest with this digest, or else the one that the tag names.
    fn manifest(&self, digest: Option<&Digest>) -> Result<Vec<u8>> {
        let reference = digest
            .map_or(self.reference.clone(), |it| self.reference.clone_with_digest(it.to_string()));
        let (bytes, _) =
            self.wait(self.client.pull_manifest_raw(&reference, &self.login, &MEDIA_TYPES))?;
        manifest::read(&bytes[..], digest)
    }

    fn blob(&self, digest: &Digest) -> Result<Download<'_>> {
        let stream =
            self.wait(self.client.pull_blob_stream(&self.reference, digest.to_string().as_str()))?;
        Ok(Download {
            runtime: &self.runtime,
            stream: Box::pin(stream.map(|chunk| chunk.map(Vec::from)).fuse()),
            chunk: Cursor::default(),
        })
    }
}

/// What a registry says about a failed login is left out, since it may repeat the request.
fn explain(error: OciDistributionError, host: &str) -> Error {
    use OciDistributionError::*;
    Error::Refused(match error {
        RequestError(error) => {
            let error = error.without_url();
            let causes =
                std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
            return Error::Unreachable(format!(
                "cannot reach {host}: {}",
                causes.last().unwrap_or(&error)
            ));
        }
        AuthenticationFailure(_) | UnauthorizedError { .. } | RegistryTokenDecodeError(_) => {
            format!("{host} has no such image, or refuses access to it; try `docker login {host}`")
        }
        RegistryError { envelope, .. } => {
            let codes: Vec<_> = envelope.errors.iter().map(|it| format!("{:?}", it.code)).collect();
            format!("{host} has no such image, or refuses it ({})", codes.join(", "))
        }
        ServerError { code, .. } => format!("{host} answered with status {code}"),
        DigestError(cause) => format!("wrong digest: {cause}"),
        other => other.to_string(),
    })
}

struct Download<'a> {
    runtime: &'a Runtime,
    stream: Pin<Box<dyn Stream<Item = io::Result<Vec<u8>>>>>,
    chunk: Cursor<Vec<u8>>,
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.position() == self.chunk.get_ref().len() as u64 {
            let Some(bytes) = self.runtime.block_on(self.stream.next()) else { return Ok(0) };
            self.chunk = Cursor::new(bytes?);
        }
        self.chunk.read(buffer)
    }
}
