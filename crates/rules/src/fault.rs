//! What is wrong with something a user wrote, and where.

/// A fault in one field of a resource.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct FieldFault {
    /// The path from the resource's root, as in `spec.scanSpec.parameters[1]`.
    pub field: String,
    pub message: String,
}

impl FieldFault {
    pub fn new(field: impl Into<String>, message: impl std::fmt::Display) -> Self {
        Self { field: field.into(), message: message.to_string() }
    }
}

/// What is wrong with a piece of source text, and where. Lines and columns count characters from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct SyntaxError {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

impl SyntaxError {
    pub(crate) fn at(source: &str, offset: usize, message: impl Into<String>) -> Self {
        let before = &source[..source.floor_char_boundary(offset)];
        Self {
            line: before.matches('\n').count() + 1,
            column: before.chars().rev().take_while(|&c| c != '\n').count() + 1,
            message: message.into(),
        }
    }

    pub(crate) fn refuse_longer(source: &str, max_bytes: usize) -> Result<(), Self> {
        if source.len() > max_bytes {
            return Err(Self::at(source, max_bytes, format!("longer than the limit of {max_bytes} bytes")));
        }
        Ok(())
    }
}
