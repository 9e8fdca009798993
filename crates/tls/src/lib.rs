//! Certificates for scanmill's own servers.
//!
//! An installation has one [`Authority`]. The operator and the store each issue themselves an [`Identity`] from
//! it when they start. What a Job trusts is fixed when it is made, so the authority does not expire.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::{Deserialize, Serialize};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Certificate(#[from] rcgen::Error),
    #[error(transparent)]
    Pem(#[from] pem::Error),
    #[error(transparent)]
    Tls(#[from] rustls::Error),
}

/// A certificate chain and its key, as PEM.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Identity {
    pub fn self_signed(params: &CertificateParams) -> Result<Self, Error> {
        let key = KeyPair::generate()?;
        Ok(Self { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
    }

    pub fn server_config(&self) -> Result<Arc<ServerConfig>, Error> {
        let chain = CertificateDer::pem_slice_iter(self.certificate.as_bytes()).collect::<Result<_, _>>()?;
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes())?;
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange; it is the provider of the workspace"
        )]
        let builder = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions()?.with_no_client_auth();
        Ok(Arc::new(builder.with_single_cert(chain, key)?))
    }
}

pub struct Authority(Issuer<'static, KeyPair>);

impl Authority {
    /// The certificate and the key of a new authority.
    pub fn generate() -> Result<Identity, Error> {
        Identity::self_signed(&Self::params())
    }

    /// `key` is one that [`Self::generate`] made.
    pub fn with_key(key: &str) -> Result<Self, Error> {
        Ok(Self(Issuer::new(Self::params(), KeyPair::from_pem(key)?)))
    }

    /// For a server at `host`. It is also good on loopback, as through a port-forward.
    pub fn issue(&self, host: &str) -> Result<Identity, Error> {
        let hosts = [host.trim_matches(['[', ']']), "localhost", "127.0.0.1"];
        let mut params = CertificateParams::new(hosts.map(String::from))?;
        params.distinguished_name.push(DnType::CommonName, "scanmill");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Ok(Identity { certificate: params.signed_by(&key, &self.0)?.pem(), key: key.serialize_pem() })
    }

    /// Stored authorities are known by this name, so it must never change.
    fn params() -> CertificateParams {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "scanmill authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params
    }
}
