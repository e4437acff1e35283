//! What differs between the engines in reading the whole schema.

pub trait SchemaReader {}
