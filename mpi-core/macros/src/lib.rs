//! The macros of `mpi-core`, which documents them.

#![forbid(unsafe_code)]

mod message;
mod test;

use proc_macro::TokenStream;
use syn::{Error, parse_macro_input};

/// It comes from `mpi-core-macros`.
#[proc_macro_derive(Message)]
pub fn derive_message(input: TokenStream) -> TokenStream {
    message::derive(parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

/// It comes from `mpi-core-macros`.
#[proc_macro_attribute]
pub fn test(arguments: TokenStream, function: TokenStream) -> TokenStream {
    test::expand(parse_macro_input!(arguments), parse_macro_input!(function))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}
