//! Watch cache, event bus, work queue and leader election.
