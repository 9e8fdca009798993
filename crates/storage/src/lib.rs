//! Signed URLs, transfers and the volume store.
