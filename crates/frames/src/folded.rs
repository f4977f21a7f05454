use tracewell_base::printable;

/// A stack as flame graph tools read it. A semicolon in a name would split it in two.
pub fn folded_stack(outermost_first: &[&str]) -> String {
    outermost_first.iter().map(|name| printable(name).replace(';', ":")).collect::<Vec<_>>().join(";")
}
