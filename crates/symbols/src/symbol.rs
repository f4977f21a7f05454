//! What a look-up gives.

/// One function that covers an address. A look-up gives a list of these, outermost first, since functions
/// can be inlined into each other; the list is empty where nothing is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub name: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}
