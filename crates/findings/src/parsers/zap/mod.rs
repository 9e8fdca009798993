//! ZAP's traditional reports: one finding for each alert of each site.

mod alert;
pub(super) mod json;
pub(super) mod xml;

use super::unreached;
use crate::draft::Output;
use crate::error::Result;

fn require_site(has_site: bool, out: &mut Output) -> Result {
    if has_site { Ok(()) } else { unreached::any_target("ZAP's report lists no site.", out) }
}
