//! Which relations a check reads: facts, views, examples and temporary tables.
