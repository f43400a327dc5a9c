//! `#[mpi_core::test(ranks = ...)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Expr, ItemFn, MetaNameValue, Result};

pub fn expand(ranks: MetaNameValue, mut function: ItemFn) -> Result<TokenStream> {
    if !ranks.path.is_ident("ranks") {
        return Err(Error::new_spanned(ranks.path, "write `ranks = 4`, or `ranks = [1, 4]` for several jobs"));
    }
    let sizes = match ranks.value {
        several @ Expr::Array(_) => quote!(&#several),
        one => quote!(&[#one]),
    };
    let (attributes, name) = (std::mem::take(&mut function.attrs), &function.sig.ident);
    let body = match function.sig.asyncness {
        Some(_) => quote!(::mpi_core::block_on(#name(world))),
        None => quote!(#name(world)),
    };
    Ok(quote! {
        #[::core::prelude::v1::test]
        #(#attributes)*
        fn #name() {
            #function
            let path = ::core::concat!(::core::module_path!(), "::", ::core::stringify!(#name));
            ::mpi_core::internal::run_test(path, #sizes, |world| #body);
        }
    })
}
