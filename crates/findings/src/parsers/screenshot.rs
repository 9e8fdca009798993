//! A PNG screenshot: one finding that links to it, once the image is known to be whole.

use std::io::{self, BufReader, Read};

use crate::draft::Output;
use crate::error::Result;
use crate::{Context, Error, Severity, secrets};

const SIGNATURE: [u8; 8] = *b"\x89PNG\r\n\x1a\n";
const CHECKSUM_BYTES: u64 = 4;

pub(super) fn parse(report: &mut dyn Read, context: &Context, out: &mut Output) -> Result {
    let mut png = Png { input: BufReader::new(report), offset: 0 };
    if png.bytes()? != SIGNATURE {
        return Err(Error::invalid("expected a PNG signature at byte 0"));
    }
    while &png.chunk()? != b"IEND" {}

    // Options for the browser may stand beside the URL.
    let target = context.parameters.iter().find(|it| !it.starts_with('-')).unwrap_or(&context.name);
    let target = secrets::text(target);
    out.finding(format_args!("Screenshot for {target}"), "Screenshot", Severity::Informational)
        .field("description", format_args!("Took a Screenshot for website: '{target}'"))
        .field("location", &target)
        .field("osi_layer", "APPLICATION")
        .attribute("downloadLink", &context.raw_download_link)
        .emit()
}

struct Png<R> {
    input: R,
    offset: u64,
}

impl<R: Read> Png<R> {
    /// Passes over a chunk and gives its type.
    fn chunk(&mut self) -> Result<[u8; 4]> {
        let length = u32::from_be_bytes(self.bytes()?);
        let kind = self.bytes()?;
        self.copy(u64::from(length) + CHECKSUM_BYTES, &mut io::sink())?;
        Ok(kind)
    }

    fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.copy(N as u64, &mut bytes.as_mut_slice())?;
        Ok(bytes)
    }

    fn copy(&mut self, length: u64, to: &mut impl io::Write) -> Result {
        let copied = io::copy(&mut self.input.by_ref().take(length), to)?;
        self.offset += copied;
        if copied < length {
            return Err(Error::invalid(format_args!(
                "{} at byte {}",
                crate::input::truncated(),
                self.offset
            )));
        }
        Ok(())
    }
}
