//! Spawned and connected jobs.
