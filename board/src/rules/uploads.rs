//! The contents of artifacts, which a shared board holds so that every host can read them.
//!
//! An upload is one artifact's content, in chunks. Each chunk has a transaction of its own, so that no
//! other writer waits long. An upload is loose until a result names it.

use serde::{Deserialize, Serialize};

use crate::store::{ReadStore, Record, RecordQuery, Shelf, id_key};
use crate::{Artifact, Code, Result, Run, RunId, Span, Time, Tx, WriteTx, record, text};

const CHUNK_BYTES: usize = 256 * 1024;
/// How long a live run has, after an upload's last chunk, to name it.
const UNATTACHED_TTL: Span = Span::hours(1);
const LOOSE: &str = "loose";

/// What the board has of one artifact.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Upload {
    run: RunId,
    pub(crate) digest: String,
    size: usize,
    /// How many of its chunks have come. They come in order.
    pub(crate) chunks: usize,
    /// When the last one did, while no result names it.
    loose_since: Option<Time>,
}

#[derive(Serialize, Deserialize)]
pub struct UploadChunk {
    key: String,
    #[serde(with = "crate::base64_bytes")]
    pub(crate) bytes: Vec<u8>,
}

impl Upload {
    /// The whole upload of an artifact that a result names.
    pub fn of(run: RunId, content: &[u8]) -> Self {
        let (size, chunks) = (content.len(), content.len().div_ceil(CHUNK_BYTES));
        Self { run, digest: text::digest(content), size, chunks, loose_since: None }
    }

    pub fn cut<'a>(&'a self, content: &'a [u8]) -> impl Iterator<Item = UploadChunk> + 'a {
        let chunks = content.chunks(CHUNK_BYTES).enumerate();
        chunks.map(|(nth, bytes)| UploadChunk { key: self.chunk_key(nth), bytes: bytes.to_vec() })
    }

    /// What `store` has of an artifact, read in the transaction that is open.
    pub fn content(store: &dyn ReadStore, run: RunId, artifact: &Artifact) -> Result<Option<Vec<u8>>> {
        let Some(upload) = store.record::<Self>(&Self::key_of(run, artifact.mark()))? else {
            return Ok(None);
        };
        let mut content = Vec::new();
        for nth in 0..upload.chunks {
            content.extend(
                store.record::<UploadChunk>(&upload.chunk_key(nth))?.map_or(Vec::new(), |chunk| chunk.bytes),
            );
        }
        Ok(Some(content))
    }

    fn key_of(run: RunId, mark: &str) -> String {
        format!("{} {mark}", id_key(run.0))
    }

    pub(crate) fn chunk_key(&self, nth: usize) -> String {
        format!("{} {nth:04}", self.key())
    }

    fn is_whole(&self) -> bool {
        self.chunks == self.size.div_ceil(CHUNK_BYTES)
    }
}

record!(Upload, Shelf::Upload, key: |it| Self::key_of(it.run, Artifact::mark_of(&it.digest)), group: |it| it.loose_since.map(|_| LOOSE.into()));

record!(UploadChunk, Shelf::UploadChunk, key: |it| it.key.clone());

pub(crate) fn find(tx: &Tx, run: RunId, artifact: &Artifact) -> Result<Option<Upload>> {
    tx.record(&Upload::key_of(run, artifact.mark()))
}

/// Returns whether more is missing.
pub(crate) fn add_chunk(tx: &WriteTx, whole: &Upload, content: &[u8]) -> Result<bool> {
    let known = tx.record::<Upload>(&whole.key())?;
    if !tx.run(whole.run)?.state.is_live() || known.as_ref().is_some_and(Upload::is_whole) {
        return Ok(false);
    }
    let mut chunks = known.map_or(0, |known| known.chunks);
    if let Some(bytes) = content.chunks(CHUNK_BYTES).nth(chunks) {
        tx.put(&UploadChunk { key: whole.chunk_key(chunks), bytes: bytes.to_vec() })?;
        chunks += 1;
    }
    tx.put(&Upload { chunks, loose_since: Some(tx.now), ..whole.clone() })?;
    Ok(chunks < whole.chunks)
}

/// Makes the uploads of a result last as long as its task, or refuses a result whose artifacts are not there.
pub(super) fn attach(tx: &WriteTx, run: RunId, artifacts: &[Artifact]) -> Result<()> {
    for artifact in artifacts.iter().filter(|_| tx.here.is_some()) {
        let upload = find(tx, run, artifact)?.filter(Upload::is_whole).ok_or_else(|| {
            let name = text::quote(&artifact.name);
            Code::NoSuchArtifact.error(format!("{name} is not on the board whole; submit again"))
        })?;
        tx.put(&Upload { loose_since: None, ..upload })?;
    }
    Ok(())
}

/// The uploads that no result has named yet.
pub fn unattached(tx: &Tx) -> Result<Vec<Upload>> {
    tx.records(RecordQuery::Group(LOOSE))
}

/// Deletes an upload if it is still loose, and its run is over or has left it for an hour.
pub fn expire(tx: &WriteTx, upload: &Upload) -> Result<()> {
    let Some(upload) = tx.record::<Upload>(&upload.key())? else { return Ok(()) };
    let live = tx.find_run(upload.run)?.is_some_and(|run| run.state.is_live());
    match upload.loose_since {
        Some(since) if !live || since + UNATTACHED_TTL <= tx.now => delete(tx, &upload),
        Some(_) | None => Ok(()),
    }
}

pub(super) fn delete_all_of(tx: &WriteTx, run: &Run) -> Result<()> {
    for artifact in &run.result.artifacts {
        find(tx, run.id, artifact)?.iter().try_for_each(|upload| delete(tx, upload))?;
    }
    Ok(())
}

fn delete(tx: &WriteTx, upload: &Upload) -> Result<()> {
    (0..upload.chunks)
        .try_for_each(|nth| tx.store.put_record(Shelf::UploadChunk, &upload.chunk_key(nth), None))?;
    tx.remove(upload)
}
