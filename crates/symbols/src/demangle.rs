//! Linker names as their authors wrote them.

use cpp_demangle::DemangleOptions;
use tracewell_base::contained;

/// MSVC gives a longer name a hash instead.
const MAX_MSVC_BYTES: usize = 4096;
/// Its decoder has no limit on nesting, and can take this much stack for each byte of a name.
const STACK_FOR_A_BYTE: usize = 4096;
const SPARE_STACK_BYTES: usize = 512 << 10;

fn msvc(name: &str) -> Option<String> {
    let decode =
        || contained(|| msvc_demangler::demangle(name, msvc_demangler::DemangleFlags::NAME_ONLY))?.ok();
    let stack_bytes = name.len() * STACK_FOR_A_BYTE;
    if stack_bytes <= SPARE_STACK_BYTES {
        return decode();
    }
    let roomy = std::thread::Builder::new().stack_size(stack_bytes);
    std::thread::scope(|scope| roomy.spawn_scoped(scope, decode).ok()?.join().ok()?)
}

/// DTrace and other tools decode Rust's older names as if they were C++, which leaves their escapes and their hash.
fn half_decoded_rust(name: &str) -> Option<String> {
    const HASH_DIGITS: usize = 16;
    let (_, hash) = name.rsplit_once("::h")?;
    let is_part = |part: &str| part.starts_with(|first: char| !first.is_ascii_digit());
    if hash.len() != HASH_DIGITS || u64::from_str_radix(hash, 16).is_err() || !name.split("::").all(is_part) {
        return None;
    }
    let parts: String = name.split("::").map(|part| format!("{}{part}", part.len())).collect();
    Some(format!("{:#}", rustc_demangle::try_demangle(&format!("_ZN{parts}E")).ok()?))
}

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
        && name.len() <= MAX_MSVC_BYTES
        && let Some(cpp) = msvc(name)
    {
        return cpp;
    }
    half_decoded_rust(name).unwrap_or_else(|| name.to_owned())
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
            ("_$LT$a..B$u20$as$u20$c..D$GT$::run::h0123456789abcdef", "<a::B as c::D>::run"),
            ("shapes::hexagon", "shapes::hexagon"),
            ("f", "f"),
            ("_Znonsense", "_Znonsense"),
        ] {
            assert_eq!(demangle(linker_name), expected);
        }
    }

    #[test]
    fn a_name_that_nests_without_end_is_survived() {
        let msvc = |depth| format!("?x@@3{}HEA", "PA".repeat(depth));
        assert_eq!(demangle(&msvc(2040)), "x");
        for name in [msvc(30_000), format!("_Z1f{}i", "P".repeat(60_000))] {
            assert_eq!(demangle(&name), name);
        }
    }
}
