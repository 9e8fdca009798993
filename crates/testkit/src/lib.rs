//! Real clusters and stores for tests.
