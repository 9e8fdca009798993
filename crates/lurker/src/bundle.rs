//! Writes the one file of CA certificates that the other containers of a pod trust.

use std::path::Path;
use std::{env, fs};

use crate::report::Failure;

pub const PUBLIC: &str = "/etc/ssl/certs/ca-certificates.crt";
const PRIVATE: &str = "SCANMILL_TRUSTED_CA";

pub fn write(path: &Path) -> Result<(), Failure> {
    let private = env::var(PRIVATE).map_err(|error| Failure::Usage(format!("{PRIVATE}: {error}")))?;
    let written =
        fs::read_to_string(PUBLIC).and_then(|public| fs::write(path, format!("{public}\n{private}\n")));
    written.map_err(|error| Failure::Usage(format!("cannot write {} from {PUBLIC}: {error}", path.display())))
}
