//! Models of sequences.
