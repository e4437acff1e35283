//! Canonical text is hashed into declarations, so every form stays as it was released.
