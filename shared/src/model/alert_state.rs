//! What people have been told about one check, and when a verdict is news.
