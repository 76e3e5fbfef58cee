//! The contents of artifacts, which a shared board holds so that every host can read them.
//!
//! A parcel is one artifact's content, in chunks. Each chunk has a transaction of its own, so that no
//! other writer waits long. A parcel is loose until a result names it.

use serde::{Deserialize, Serialize};

use crate::store::{Record, RecordQuery, Shelf, Store, decode, id_key};
use crate::{Artifact, Board, Code, Result, Run, RunId, Span, Time, Tx, text};

const CHUNK_BYTES: usize = 256 * 1024;
/// How long a live run has, after a parcel's last chunk, to name it.
const PATIENCE: Span = Span::hours(1);
const LOOSE: &str = "loose";

/// What the board has of one artifact.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Parcel {
    run: RunId,
    digest: String,
    size: usize,
    /// How many of its chunks have come. They come in order.
    chunks: usize,
    /// When the last one did, while no result names it.
    loose_since: Option<Time>,
}

#[derive(Serialize, Deserialize)]
pub struct Chunk {
    key: String,
    #[serde(with = "crate::bytes")]
    bytes: Vec<u8>,
}

impl Parcel {
    /// The whole parcel of an artifact that a result names.
    pub fn of(run: RunId, content: &[u8]) -> Self {
        let (size, chunks) = (content.len(), content.len().div_ceil(CHUNK_BYTES));
        Self { run, digest: text::digest(content), size, chunks, loose_since: None }
    }

    pub fn cut<'a>(&'a self, content: &'a [u8]) -> impl Iterator<Item = Chunk> + 'a {
        let chunks = content.chunks(CHUNK_BYTES).enumerate();
        chunks.map(|(nth, bytes)| Chunk { key: self.chunk_key(nth), bytes: bytes.to_vec() })
    }

    /// What `store` has of an artifact, read in the transaction that is open.
    pub fn content(store: &dyn Store, run: RunId, artifact: &Artifact) -> Result<Option<Vec<u8>>> {
        let key = Self::key_of(run, artifact.mark());
        let Some(doc) = store.records(Shelf::Parcel, RecordQuery::Key(&key))?.pop() else { return Ok(None) };
        let (parcel, mut content) = (decode::<Self>(&doc)?, Vec::new());
        for nth in 0..parcel.chunks {
            for doc in store.records(Shelf::Chunk, RecordQuery::Key(&parcel.chunk_key(nth)))? {
                content.extend(decode::<Chunk>(&doc)?.bytes);
            }
        }
        Ok(Some(content))
    }

    fn key_of(run: RunId, mark: &str) -> String {
        format!("{} {mark}", id_key(run.0))
    }

    fn chunk_key(&self, nth: usize) -> String {
        format!("{} {nth:04}", self.key())
    }

    fn is_whole(&self) -> bool {
        self.chunks == self.size.div_ceil(CHUNK_BYTES)
    }
}

impl Record for Parcel {
    const SHELF: Shelf = Shelf::Parcel;

    fn key(&self) -> String {
        Self::key_of(self.run, Artifact::mark_of(&self.digest))
    }

    fn group(&self) -> Option<String> {
        self.loose_since.map(|_| LOOSE.into())
    }
}

impl Record for Chunk {
    const SHELF: Shelf = Shelf::Chunk;

    fn key(&self) -> String {
        self.key.clone()
    }
}

impl Board {
    /// Puts an artifact's content on a shared board, ahead of the result that is to name it. A repeat
    /// sends only what is missing. For a run that is over it does nothing, and leaves `submit` to answer.
    pub fn upload(&mut self, run: RunId, content: &[u8]) -> Result<()> {
        if self.here().is_none() {
            return Ok(());
        }
        let whole = Parcel::of(run, content);
        while self.write_surely(|tx| tx.add_chunk(&whole, content))? {}
        Ok(())
    }

    /// The content of an artifact of `run`, checked against its digest, if the board has it.
    pub fn download(&mut self, run: RunId, artifact: &Artifact) -> Result<Option<Vec<u8>>> {
        let Some(parcel) = self.read(|tx| tx.parcel(run, artifact))? else { return Ok(None) };
        let mut content = Vec::new();
        for nth in 0..parcel.chunks {
            match self.read(|tx| tx.record::<Chunk>(&parcel.chunk_key(nth)))? {
                Some(chunk) => content.extend(chunk.bytes),
                None => return Ok(None),
            }
        }
        if text::digest(&content) != parcel.digest {
            return Code::BoardDamaged.fail(format!(
                "the board's copy of {}, of run {run}, does not match its digest; the host that made it has it at {}",
                text::quote(&artifact.name),
                artifact.path
            ));
        }
        Ok(Some(content))
    }
}

impl Tx<'_> {
    fn parcel(&self, run: RunId, artifact: &Artifact) -> Result<Option<Parcel>> {
        self.record(&Parcel::key_of(run, artifact.mark()))
    }

    /// Returns whether more is missing.
    fn add_chunk(&self, whole: &Parcel, content: &[u8]) -> Result<bool> {
        let known = self.record::<Parcel>(&whole.key())?;
        if !self.run(whole.run)?.state.is_live() || known.as_ref().is_some_and(Parcel::is_whole) {
            return Ok(false);
        }
        let mut chunks = known.map_or(0, |known| known.chunks);
        if let Some(bytes) = content.chunks(CHUNK_BYTES).nth(chunks) {
            self.put(&Chunk { key: whole.chunk_key(chunks), bytes: bytes.to_vec() })?;
            chunks += 1;
        }
        self.put(&Parcel { chunks, loose_since: Some(self.now), ..whole.clone() })?;
        Ok(chunks < whole.chunks)
    }

    /// Makes the parcels of a result last as long as its task, or refuses a result whose artifacts are not there.
    pub(super) fn tie_parcels(&self, run: RunId, artifacts: &[Artifact]) -> Result<()> {
        for artifact in artifacts.iter().filter(|_| self.here.is_some()) {
            let parcel = self.parcel(run, artifact)?.filter(Parcel::is_whole).ok_or_else(|| {
                let name = text::quote(&artifact.name);
                Code::NoSuchArtifact.error(format!("{name} is not on the board whole; submit again"))
            })?;
            self.put(&Parcel { loose_since: None, ..parcel })?;
        }
        Ok(())
    }

    /// The parcels that no result has named yet.
    pub fn loose_parcels(&self) -> Result<Vec<Parcel>> {
        self.records(RecordQuery::Group(LOOSE))
    }

    /// Deletes a parcel if it is still loose, and its run is over or has left it for an hour.
    pub fn expire_parcel(&self, parcel: &Parcel) -> Result<()> {
        let Some(parcel) = self.record::<Parcel>(&parcel.key())? else { return Ok(()) };
        let live = self.find_run(parcel.run)?.is_some_and(|run| run.state.is_live());
        match parcel.loose_since {
            Some(since) if !live || since + PATIENCE <= self.now => self.drop_parcel(&parcel),
            Some(_) | None => Ok(()),
        }
    }

    pub(super) fn drop_parcels_of(&self, run: &Run) -> Result<()> {
        for artifact in &run.artifacts {
            self.parcel(run.id, artifact)?.iter().try_for_each(|parcel| self.drop_parcel(parcel))?;
        }
        Ok(())
    }

    fn drop_parcel(&self, parcel: &Parcel) -> Result<()> {
        (0..parcel.chunks)
            .try_for_each(|nth| self.store.put_record(Shelf::Chunk, &parcel.chunk_key(nth), None))?;
        self.remove(parcel)
    }
}
