//! A pass's requests to storage.

use std::io;

use futures::TryStreamExt;
use scanmill_plan::home::{Home, Record};
use scanmill_plan::job::File;
use scanmill_plan::lifecycle::{Stored, Storing};
use scanmill_storage::Key;
use scanmill_transfer::{Body, ByteStream, Digester, Spool};

use super::Reconcile;
use crate::controllers::metering::Overrun;
use crate::error::{Error, Result};

impl Reconcile<'_> {
    /// `None` if the Scan's fields give no valid key, so that it has never stored that file.
    fn key_if_valid(&self, file: File) -> Result<Option<Key>> {
        Ok(self.scans.shared.files.key(&self.place()?, file).ok())
    }

    fn key(&self, file: File) -> Result<Key> {
        Ok(self.scans.shared.files.key(&self.place()?, file)?)
    }

    pub(super) async fn inspect(&mut self, file: File) -> Result<Option<Stored>> {
        let Some(key) = self.key_if_valid(file)? else { return Ok(None) };
        self.room.transfer().await?;
        let stored = self.scans.shared.files.storage.head(&key).await?;
        Ok(stored.map(|stored| Stored { size: stored.size, version: stored.version }))
    }

    /// Fetches a file of `bytes`, with `spool` to hold it and what is made of it.
    pub(super) async fn download(&mut self, file: File, bytes: u64, spool: u64) -> Result<Spool> {
        self.findings = None;
        self.room.spool(spool).await?;
        self.download_into_own_room(file, bytes).await
    }

    /// The same for a caller that has room for the file already.
    pub(super) async fn download_into_own_room(&mut self, file: File, bytes: u64) -> Result<Spool> {
        self.room.transfer().await?;
        Ok(self.scans.shared.files.storage.download(&self.key(file)?, bytes).await?.ok_or(Error::Stale)?.1)
    }

    /// For a file of any size, since it takes no spool.
    pub(super) async fn stream(&mut self, file: File) -> Result<Option<ByteStream>> {
        let Some(key) = self.key_if_valid(file)? else { return Ok(None) };
        self.room.transfer().await?;
        Ok(self.scans.shared.files.storage.get(&key).await?.map(|(_, chunks)| chunks))
    }

    pub(super) async fn digest(&mut self, file: File) -> Result<Option<String>> {
        if let Some((_, digest)) = self.digests.iter().find(|(known, _)| *known == file) {
            return Ok(Some(digest.clone()));
        }
        let Some(mut chunks) = self.stream(file).await? else { return Ok(None) };
        let mut digester = Digester::default();
        while let Some(chunk) = chunks.try_next().await? {
            digester.update(&chunk);
        }
        Ok(Some(digester.finish()))
    }

    pub(super) fn note_digest(&mut self, file: File, digest: Option<String>) {
        self.digests.retain(|(known, _)| *known != file);
        self.digests.extend(digest.map(|digest| (file, digest)));
    }

    pub(super) async fn recall(&mut self, home: &Home) -> Result<Option<Box<Record>>> {
        self.room.transfer().await?;
        Ok(self.scans.shared.files.record(home, self.scan()).await?.map(Box::new))
    }

    pub(super) async fn store(&mut self, storing: &Storing) -> Result<bool> {
        if storing.file == File::Findings {
            return self.store_findings(storing).await;
        }
        let record = serde_json::to_vec(&Record::of(self.scan())).map_err(io::Error::from)?;
        match self.replace(storing, record.into()).await {
            Err(Error::Storage(_)) if storing.is_dispensable => Ok(true),
            // Such a Scan has no other files either.
            Err(Error::Key(_)) => Ok(true),
            stored => stored,
        }
    }

    async fn store_findings(&mut self, storing: &Storing) -> Result<bool> {
        let body = self.findings.as_ref().ok_or(Error::Stale)?.body()?;
        if !self.replace(storing, body).await? {
            return Ok(false);
        }
        let thread = self.room.thread().await?;
        let allow = |this: &Self, size| this.allowance(size, Overrun::Fails);
        let digest = self.on_findings(&thread, allow, |findings, _| findings.digest()).await?;
        self.note_digest(File::Findings, digest.ok());
        Ok(true)
    }

    async fn replace(&mut self, storing: &Storing, body: Body) -> Result<bool> {
        let key = self.key(storing.file)?;
        self.room.transfer().await?;
        Ok(self.scans.shared.files.storage.replace(&key, body, storing.over.as_deref()).await?)
    }

    pub(super) async fn put(&mut self, file: File, body: Body) -> Result {
        self.room.transfer().await?;
        Ok(self.scans.shared.files.storage.put(&self.key(file)?, body).await.map(drop)?)
    }

    pub(super) async fn copy(&mut self, from: File, to: File) -> Result {
        self.room.transfer().await?;
        self.note_digest(to, None);
        self.findings.take_if(|_| to == File::Findings);
        self.scans.shared.files.storage.copy(&self.key(from)?, &self.key(to)?).await?;
        Ok(())
    }

    pub(super) async fn discard(&mut self, file: File) -> Result {
        self.room.transfer().await?;
        Ok(self.scans.shared.files.storage.delete(&self.key(file)?).await?)
    }
}
