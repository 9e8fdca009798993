//! The sidecar that uploads a scanner's result.

fn main() {}
