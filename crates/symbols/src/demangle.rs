//! Linker names as their authors wrote them.

use cpp_demangle::DemangleOptions;

/// Decodes a Rust or C++ linker name, leaving out hashes, parameters and return types. Any other name is
/// returned as it is.
pub fn demangle(name: &str) -> String {
    // Rust's older scheme is a subset of C++'s, so it goes first.
    if let Ok(rust) = rustc_demangle::try_demangle(name) {
        return format!("{rust:#}");
    }
    // Without the prefix, C++'s grammar would read a C function named `f` as the type `float`.
    if name.starts_with("_Z")
        && let Ok(symbol) = cpp_demangle::Symbol::new(name)
        && let Ok(cpp) = symbol.demangle_with_options(&DemangleOptions::new().no_params().no_return_type())
    {
        return cpp;
    }
    if name.starts_with('?')
        && let Ok(cpp) = msvc_demangler::demangle(name, msvc_demangler::DemangleFlags::NAME_ONLY)
    {
        return cpp;
    }
    name.to_owned()
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn decodes_each_scheme_and_leaves_the_rest() {
        for (linker_name, expected) in [
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("_RNvCs15kBYyAo9fc_7mycrate7example", "mycrate::example"),
            ("_ZN6shapes6Circle4areaEd", "shapes::Circle::area"),
            ("_Z3maxIiET_S0_S0_", "max<int>"),
            ("?area@Circle@shapes@@QEAANN@Z", "shapes::Circle::area"),
            ("f", "f"),
            ("_Znonsense", "_Znonsense"),
        ] {
            assert_eq!(demangle(linker_name), expected);
        }
    }
}
