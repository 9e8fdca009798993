//! A body that is written whole before it is sent, so that damaged findings are never sent in part.

use std::io::{BufWriter, IntoInnerError, Write};

use scanmill_findings::Error;
use scanmill_transfer::{Body, Spool};

pub(super) struct Draft {
    file: BufWriter<Spool>,
    size: u64,
    limit: u64,
}

impl Draft {
    pub fn new(limit: u64) -> Self {
        Self { file: BufWriter::new(Spool::new()), size: 0, limit }
    }

    pub fn add(&mut self, text: &str) -> Result<(), Error> {
        self.size += text.len() as u64;
        if self.size > self.limit {
            return Err(Error::OutputTooLarge { limit: self.limit });
        }
        Ok(self.file.write_all(text.as_bytes())?)
    }

    pub fn finish(self) -> Result<Body, Error> {
        Ok(self.file.into_inner().map_err(IntoInnerError::into_error)?.body()?)
    }
}
