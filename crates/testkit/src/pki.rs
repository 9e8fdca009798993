//! Throw-away keys for one control plane.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PKCS_ECDSA_P256_SHA256,
};
use serde_json::json;

use crate::cluster::kubeconfig_text;

/// One `system:masters` certificate serves every component, as server and as client.
pub(crate) struct Pki {
    pub authority: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub token_key: PathBuf,
    token_public_key: PathBuf,
    pub kubeconfig: PathBuf,
}

impl Pki {
    /// Writes the files to `dir`. The certificate is good for `server` and for `other_names`.
    pub fn write(dir: &Path, server: SocketAddr, other_names: &[&str]) -> Result<Self> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(authority, new_key()?)?;

        let names = other_names.iter().map(ToString::to_string).chain([server.ip().to_string()]);
        let mut admin = CertificateParams::new(names.collect::<Vec<_>>())?;
        admin.distinguished_name.push(DnType::CommonName, "admin");
        admin.distinguished_name.push(DnType::OrganizationName, "system:masters");
        let key = new_key()?;
        let certificate = admin.signed_by(&key, &authority)?.pem();

        let kubeconfig = kubeconfig_text(
            &json!({
                "server": format!("https://{server}"),
                "certificate-authority-data": BASE64_STANDARD.encode(authority.pem()),
            }),
            &json!({
                "client-certificate-data": BASE64_STANDARD.encode(&certificate),
                "client-key-data": BASE64_STANDARD.encode(key.serialize_pem()),
            }),
            "default",
        );

        let token_key = new_key()?;
        let write = |name: &str, text: String| fs::write(dir.join(name), text).map(|()| dir.join(name));
        Ok(Self {
            authority: write("ca.crt", authority.pem())?,
            certificate: write("admin.crt", certificate)?,
            key: write("admin.key", key.serialize_pem())?,
            token_key: write("token.key", token_key.serialize_pem())?,
            token_public_key: write("token.pub", token_key.public_key_pem())?,
            kubeconfig: write("kubeconfig", kubeconfig)?,
        })
    }

    pub fn api_server_flags(&self) -> [String; 7] {
        [
            ("client-ca-file", &self.authority),
            ("tls-cert-file", &self.certificate),
            ("tls-private-key-file", &self.key),
            ("kubelet-client-certificate", &self.certificate),
            ("kubelet-client-key", &self.key),
            ("service-account-key-file", &self.token_public_key),
            ("service-account-signing-key-file", &self.token_key),
        ]
        .map(|(flag, file)| format!("--{flag}={}", file.display()))
    }
}

/// The API server verifies a client's certificate for each request. With P-384 that is a sixth of its work.
fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?)
}
