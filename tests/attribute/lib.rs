//! The `#[test]` of the integration tests. They have a runner of their own, under which Rust's
//! attribute would drop a function without a word.

use proc_macro::{TokenStream, TokenTree};

/// Registers a function with `tests/it/runner.rs`. It heeds an `#[ignore]` that follows it.
#[proc_macro_attribute]
pub fn test(_arguments: TokenStream, mut function: TokenStream) -> TokenStream {
    let mut tokens = function.clone().into_iter();
    let before: Vec<_> = tokens.by_ref().take_while(|token| token.to_string() != "fn").collect();
    let name = tokens.next().expect("#[test] goes on a function");
    let ignored = before.iter().any(|token| {
        matches!(token, TokenTree::Group(inner) if inner.stream().to_string().starts_with("ignore"))
    });
    let registration = format!(
        "inventory::submit!(crate::runner::Test {{
            path: concat!(module_path!(), \"::{name}\"), ignored: {ignored}, body: {name}
        }});"
    );
    function.extend(registration.parse::<TokenStream>().expect("it is Rust"));
    function
}
