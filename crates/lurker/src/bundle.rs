//! Writes the one file of CA certificates that the other containers of a pod trust.

use std::path::Path;
use std::{env, fs};

use scanmill_protocol::pod::{PUBLIC_CAS, TRUSTED_CA};

use crate::report::Failure;

pub fn write(path: &Path) -> Result<(), Failure> {
    let private = env::var(TRUSTED_CA).map_err(|error| Failure::Usage(format!("{TRUSTED_CA}: {error}")))?;
    let written =
        fs::read_to_string(PUBLIC_CAS).and_then(|public| fs::write(path, format!("{public}\n{private}\n")));
    written.map_err(|error| {
        Failure::Usage(format!("cannot write {} from {PUBLIC_CAS}: {error}", path.display()))
    })
}
