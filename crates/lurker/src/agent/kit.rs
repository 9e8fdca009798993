//! What the agent needs in an image that has nothing of ours: its own program, and certificates to trust.

use std::{env, fs, io, path::Path};

use crate::{bundle::PUBLIC, grants, report::Failure};

const PROGRAM: &str = "lurker";
/// Behind the operator's TLS.
const AUTHORITY: &str = "authority.crt";
/// That and the public CAs, for storage. A scanner's image may have none.
const BUNDLE: &str = "bundle.crt";

pub struct Kit<'a>(pub &'a Path);

impl Kit<'_> {
    pub fn install(&self) -> Result<(), Failure> {
        let (Self(folder), authority) = (self, grants::authority().unwrap_or_default());
        let install = || {
            fs::copy(env::current_exe()?, folder.join(PROGRAM))?;
            fs::write(folder.join(BUNDLE), format!("{}\n{authority}\n", fs::read_to_string(PUBLIC)?))?;
            fs::write(folder.join(AUTHORITY), &authority)
        };
        install().map_err(|error| self.unusable(&error))
    }

    pub fn authority(&self) -> Result<Option<String>, Failure> {
        self.certificates(AUTHORITY)
    }

    pub fn bundle(&self) -> Result<Option<String>, Failure> {
        self.certificates(BUNDLE)
    }

    fn certificates(&self, file: &str) -> Result<Option<String>, Failure> {
        let pem = fs::read_to_string(self.0.join(file)).map_err(|error| self.unusable(&error))?;
        Ok(Some(pem).filter(|pem| !pem.trim().is_empty()))
    }

    fn unusable(&self, error: &io::Error) -> Failure {
        Failure::Usage(format!("the agent's files in {}: {error}", self.0.display()))
    }
}
