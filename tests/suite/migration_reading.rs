//! Migrations whose statements only a grammar can tell apart.
