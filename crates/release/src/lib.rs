//! What is shipped: static binaries, and the images around them. The tests run what this crate makes.

mod build;
mod checkout;
mod image;
mod tool;

pub use build::{Arch, Build, Program};
pub use checkout::{cargo, checkout};
pub use image::Image;
pub use tool::{output, run};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
