//! The standard test runner decides at compile time which tests it ignores, but the suite is packed on
//! one machine and run on another. So it has a runner of its own, and this attribute lists its tests.

use proc_macro::TokenStream;

#[proc_macro_attribute]
pub fn case(_: TokenStream, function: TokenStream) -> TokenStream {
    let words = function.clone().into_iter().map(|token| token.to_string());
    let name = words.skip_while(|word| word != "fn").nth(1).expect("a test is a function");
    let entry = format!(
        "inventory::submit!(crate::support::runner::Case {{ path: concat!(module_path!(), \"::{name}\"), run: {name} }});"
    );
    function.into_iter().chain(entry.parse::<TokenStream>().expect("it is Rust")).collect()
}
