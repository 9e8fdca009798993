//! What every replica answers, leader or not.

pub mod admission;
pub mod grants;
mod https;
