//! The real binary, with the real store and stand-ins for the API server and the operator.
#![cfg(test)]

mod pod;
mod stand_in;
mod uploading;
mod waking;
