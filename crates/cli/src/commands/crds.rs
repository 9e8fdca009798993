//! `scanmill crds`.

use std::io::Write;

pub fn print() -> anyhow::Result<()> {
    let yaml = serde_saphyr::to_string_multiple(&scanmill_api::crd::all())?;
    Ok(std::io::stdout().write_all(yaml.as_bytes())?)
}
