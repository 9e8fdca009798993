//! The finding model, report parsers and transforms.
