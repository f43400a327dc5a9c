//! `#[derive(Message)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DataEnum, DeriveInput, Error, Fields, Ident, Result, parse_quote};

const INTEGERS: [&str; 10] = ["u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize"];

pub fn derive(mut input: DeriveInput) -> Result<TokenStream> {
    let layout = match &input.data {
        Data::Struct(data) => {
            let bounds = &mut input.generics.make_where_clause().predicates;
            bounds.extend(
                data.fields
                    .iter()
                    .map(|syn::Field { ty, .. }| -> syn::WherePredicate { parse_quote!(#ty: ::mpi_core::Message) }),
            );
            of_struct(&data.fields)
        }
        Data::Enum(data) => of_enum(&input, data)?,
        Data::Union(_) => return Err(Error::new_spanned(&input.ident, "a union cannot be a message")),
    };
    let needed = parse_quote!(Self: ::core::marker::Copy + ::core::marker::Send + ::core::marker::Sync + 'static);
    input.generics.make_where_clause().predicates.push(needed);
    let (name, (generics, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #generics ::mpi_core::Message for #name #arguments #bounds {
            const LAYOUT: &'static ::mpi_core::internal::Layout = &#layout;
        }
    })
}

/// An attribute macro may change the item after this one has seen it. So the compiler is asked for the type of each
/// field, and is shown that there are no others.
fn of_struct(fields: &Fields) -> TokenStream {
    let (members, types): (Vec<_>, Vec<_>) = fields.members().zip(fields.iter().map(|field| &field.ty)).unzip();
    quote! {
        ::mpi_core::internal::Layout::structure(::core::mem::size_of::<Self>(), const {
            let _ = |Self { #(#members: _),* }: Self| {};
            &[#(::mpi_core::internal::Field {
                offset: ::core::mem::offset_of!(Self, #members),
                layout: ::mpi_core::internal::layout_of::<Self, #types>(|whole| &raw const whole.#members),
            }),*]
        })
    }
}

fn of_enum(input: &DeriveInput, data: &DataEnum) -> Result<TokenStream> {
    if let Some(variant) = data.variants.iter().find(|variant| !variant.fields.is_empty()) {
        let cause = "an enum with fields cannot be a message; send it with the feature `serde`";
        return Err(Error::new_spanned(variant, cause));
    }
    let reprs = input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr"));
    let integer =
        reprs.filter_map(|repr| repr.parse_args::<Ident>().ok()).find(|it| INTEGERS.iter().any(|name| it == name));
    let Some(integer) = integer.filter(|_| !data.variants.is_empty()) else {
        return Err(Error::new_spanned(
            &input.ident,
            "an enum needs a variant and a `#[repr(u8)]`, or another integer, to be a message",
        ));
    };
    let variants: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
    Ok(quote! {
        ::mpi_core::internal::Layout::enumeration(::core::mem::size_of::<Self>(), const {
            ::core::assert!(::core::mem::size_of::<Self>() == ::core::mem::size_of::<::core::primitive::#integer>());
            let _ = |value: Self| match value { #(Self::#variants {} => {})* };
            &[#(Self::#variants {} as ::core::primitive::i128),*]
        })
    })
}
