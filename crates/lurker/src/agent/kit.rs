//! What the agent needs in an image that has nothing of ours: its own program, certificates to trust,
//! and the proxy that a sidecar would have. One that is meant for the scanner must not get the uploads.

use std::{env, fs, io, path::Path};

use reqwest::{NoProxy, Proxy};

use crate::{grants, report::Failure, variable};

const PROGRAM: &str = "lurker";
/// Behind the operator's TLS.
const AUTHORITY: &str = "authority.crt";
/// That and the public CAs, for storage. A scanner's image may have none.
const BUNDLE: &str = "bundle.crt";

/// Each is also the name of a file. Admission may have given them to every container.
const PROXY_VARIABLES: [&str; 3] = ["http_proxy", "https_proxy", "no_proxy"];

pub struct Kit<'a>(pub &'a Path);

impl Kit<'_> {
    pub fn install(&self) -> Result<(), Failure> {
        let (Self(folder), authority) = (self, grants::authority().unwrap_or_default());
        let install = || {
            fs::copy(env::current_exe()?, folder.join(PROGRAM))?;
            fs::write(
                folder.join(BUNDLE),
                format!("{}\n{authority}\n", fs::read_to_string(scanmill_protocol::pod::PUBLIC_CAS)?),
            )?;
            for name in PROXY_VARIABLES {
                fs::write(
                    folder.join(name),
                    variable(&name.to_uppercase()).or(variable(name)).unwrap_or_default(),
                )?;
            }
            fs::write(folder.join(AUTHORITY), &authority)
        };
        install().map_err(|error| self.unusable(&error))
    }

    pub fn authority(&self) -> Result<Option<String>, Failure> {
        self.read(AUTHORITY)
    }

    pub fn bundle(&self) -> Result<Option<String>, Failure> {
        self.read(BUNDLE)
    }

    pub fn proxies(&self) -> Result<Vec<Proxy>, Failure> {
        let [http, https, except] = PROXY_VARIABLES.map(|name| self.read(name));
        let except = except?.as_deref().and_then(NoProxy::from_string);
        let proxies = [http?.map(Proxy::http), https?.map(Proxy::https)].into_iter().flatten();
        let proxies: reqwest::Result<_> = proxies.map(|proxy| Ok(proxy?.no_proxy(except.clone()))).collect();
        proxies.map_err(|error| Failure::Usage(format!("the proxy: {}", error.without_url())))
    }

    /// `None` for a file that is blank.
    fn read(&self, file: &str) -> Result<Option<String>, Failure> {
        let text = fs::read_to_string(self.0.join(file)).map_err(|error| self.unusable(&error))?;
        Ok(Some(text).filter(|text| !text.trim().is_empty()))
    }

    fn unusable(&self, error: &io::Error) -> Failure {
        Failure::Usage(format!("the agent's files in {}: {error}", self.0.display()))
    }
}
