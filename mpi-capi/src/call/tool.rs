//! The tool interface.
