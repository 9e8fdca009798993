//! Counts as the numbers that rates and ratios are made of.

#[expect(clippy::cast_precision_loss, reason = "counts stay far below 2^52")]
pub fn real(count: usize) -> f64 {
    count as f64
}
