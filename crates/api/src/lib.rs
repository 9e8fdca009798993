//! Resource types and the CRDs made from them.
