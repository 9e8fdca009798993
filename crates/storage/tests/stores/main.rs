//! Storage against MinIO, Garage and the volume store, and against loopback mocks of AWS's credential services.
#![cfg(test)]

mod backends;
mod crowds;
mod every_store;
mod faults;
mod iam;
mod settings;
mod volume_store;
