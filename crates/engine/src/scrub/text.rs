//! Finds the safe part of a text. Each function returns `None` if there is none.
//!
//! A name may have anything after it, or in it: a JIT's frames hold paths, a span may be called after a URL or a
//! command, and a thread after a request. So a name is kept word by word, for as long as it looks like code.

use std::sync::LazyLock;

use regex::Regex;

macro_rules! pattern {
    ($name:ident, $($text:expr),+) => {
        static $name: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&[$($text),+].concat()).expect("the pattern is a constant"));
    };
}

const BINARIES: &str = r"exe|dll|sys|pdb|dylib|ko|jar|node|wasm|map|so(?:\.\d+)*";
const SOURCES: &str = "c|cc|cpp|cxx|h|hh|hpp|cs|fs|go|java|kt|js|mjs|cjs|jsx|ts|tsx|py|rb|php|lua|rs|swift";
/// Words after which the next is a name too.
const PREFIXES: &str = "operator Type Process Process32 Process64 Activity SECTION: NAMESPACE: EXT: JS: get set new async \
    dyn impl as for fn mut class struct enum valuetype instance static virtual non-virtual thunk to vtable const \
    unsigned signed void bool char short int long float double";
/// Words that are safe wherever they stand.
const COMMON_WORDS: &str = "const volatile noexcept Kernel Monitor script log Main Thread Worker Pool Helper Process \
    Server Background Compiler Finalizer Timer Gate Compression System GC BGC TP IO VM";

// Where an absolute path or a URL begins, or any path of Windows'.
pattern!(
    LOCATION,
    r#"(?i)[a-z][a-z0-9+.-]*://|\b[a-z]:[\\/]|[\w.$%-]*\\|(?:^|[\s"'=(\[,;:<>@*~^|{])(?<root>\.{0,2}/)"#
);
pattern!(OPTION, r"\s(?:--?\w|--\s)");
pattern!(ANOTHER_LOCATION, r"(?i)\s(?:[/\\]|[a-z]:[\\/]|[a-z]+://)");
pattern!(CODE_FILE, r"(?i)^[\w.+-]+\.(?:", BINARIES, "|", SOURCES, r")(?::\d+)*(?:$|[\s)\]])");
pattern!(BINARY_WITH_SPACES, r"(?i)^[\w+-]+(?: [\w+-]+)+\.(?:", BINARIES, ")$");
pattern!(BINARY_EXTENSION, r"(?i)\.(?:", BINARIES, ")$");
pattern!(EXTENSION, r"\.[a-zA-Z][a-zA-Z0-9]{0,3}$");
pattern!(
    SYSTEM_FOLDER,
    r"(?i)^(?:/(?:usr/)?(?:s?bin|lib(?:32|64|exec)?)/(?:(?:x86_64|aarch64|i386)-linux-(?:gnu|musl)/)?",
    r"|(?:\\systemroot|(?:(?:\\\?\?\\)?[a-z]:|\\device\\harddiskvolume\d+)\\windows)",
    r"\\(?:(?:system32|syswow64)\\(?:drivers\\)?)?)$"
);
// Code that holds letters which would otherwise begin a value.
pattern!(
    IDIOM,
    r"operator[-+*/%^&|<>=!]+|@plt|@@?GLIBC[\w.]*|'lambda\d*'|namespace'|[<&]'\w+|^\?+$|^<?\w+>?=$"
);
// Other tools' files give a process as a frame, with its arguments.
pattern!(PROCESS_FRAME, r"(?s)^(?<kind>Process\d*) (?<name>.*?)(?<pid> \(\d+\))? Args:");
pattern!(
    COUNTER_PATH,
    r"^(?:\\\\[^\\]*)?\\(?<object>[\w #.-]+)(?:\((?<instance>.*)\))?\\(?<counter>[\w %#/.()-]+)$"
);
pattern!(VERSION, r"^(?:Linux|Windows|macOS|FreeBSD)(?: \d+(?:\.\d+)*)?");

fn is_listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

fn before<'a>(pattern: &Regex, text: &'a str) -> &'a str {
    pattern.find(text).map_or(text, |found| &text[..found.start()])
}

fn unless_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

/// The name of a function, a type, a program, a thread or an event, without any folder, URL, argument, value or prose.
pub fn name(text: &str) -> Option<String> {
    if let Some(frame) = PROCESS_FRAME.captures(text) {
        let pid = frame.name("pid").map_or("", |pid| pid.as_str());
        return Some(format!("{} {}{pid} Args: ", &frame["kind"], code(&frame["name"])));
    }
    let text = before(&OPTION, text);
    // V8 calls a compiled regular expression after its own text.
    let text = text
        .find("RegExp:")
        .filter(|&start| !text[start..].starts_with("RegExp::"))
        .map_or(text, |start| &text[..start + "RegExp".len()]);
    let is_module = |module: &str| {
        let is_path =
            LOCATION.find(module).is_some_and(|found| found.start() == 0) && !module.contains("://");
        (is_path && !ANOTHER_LOCATION.is_match(module) || code(module) == module)
            && !module.ends_with("operator")
    };
    match text.rsplit_once('!') {
        Some((module, function)) if is_module(module) => unless_empty(
            binary(module).into_iter().chain(unless_empty(code(function))).collect::<Vec<_>>().join("!"),
        ),
        _ => unless_empty(code(text)),
    }
}

/// The words of a name, and the file at the end of a path that follows them if it is one of code.
fn code(text: &str) -> String {
    let Some(found) = LOCATION.captures(text) else { return words(text).0 };
    let start = found.name("root").or(found.get(0)).map_or(0, |start| start.start());
    let (head, location) = text.split_at(start);
    let (mut kept, is_whole) = words(head);
    if let Some(file) = code_file(before(&ANOTHER_LOCATION, location)).filter(|_| is_whole) {
        if head.ends_with(' ') && !kept.is_empty() {
            kept.push(' ');
        }
        kept.push_str(file);
    }
    kept
}

fn code_file(location: &str) -> Option<&str> {
    let path = match location.split_once("://") {
        Some((_, rest)) => rest.split(['?', '#']).next()?.split_once('/')?.1,
        None => location,
    };
    Some(CODE_FILE.find(path.rsplit(['/', '\\']).next()?)?.as_str().trim_end())
}

/// The first words, while they look like code, and whether those are all.
fn words(text: &str) -> (String, bool) {
    /// `int id` is a parameter, and more words in a row are prose.
    const MOST_WORDS_IN_A_ROW: usize = 2;
    let mut kept: Vec<&str> = Vec::new();
    // Where the bracket that is open began, in `kept`.
    let mut opened = 0;
    let mut depth = 0;
    let mut words_in_a_row = 0;
    for whole_word in text.split_whitespace() {
        let is_common = is_listed(COMMON_WORDS, whole_word)
            || !whole_word.contains(char::is_alphabetic) && whole_word.len() < 4;
        let is_expected = kept.last().is_none_or(|last| is_listed(PREFIXES, last));
        let has_punctuation = whole_word.starts_with(['(', '[', '<', '{'])
            || whole_word.contains('(')
            || whole_word.contains("::");
        if depth == 0 {
            opened = kept.len();
        }
        let continues_a_row =
            depth > 0 && kept.last().is_some_and(|last| last.ends_with(char::is_alphanumeric));
        let begins_a_parameter = whole_word.trim_end_matches(',').contains(',');
        if !continues_a_row || begins_a_parameter || whole_word.contains("::") {
            words_in_a_row = 0;
        }
        let is_keyword = is_listed(PREFIXES, whole_word.trim_end_matches([',', '*', '&', ')', '>']));
        words_in_a_row += usize::from(!is_common && !is_keyword);
        if words_in_a_row > MOST_WORDS_IN_A_ROW {
            let bracketed = kept.split_off(opened);
            let name = bracketed[0].split(['(', '[', '<', '{']).next().unwrap_or_default();
            return ([&kept[..], &[name]].concat().join(" ").trim_end().into(), false);
        }
        if depth == 0 && !is_common && !is_expected && !has_punctuation {
            return (kept.join(" "), false);
        }
        let (word, is_whole) = without_value(whole_word);
        kept.push(without_folders(word));
        if !is_whole {
            return (kept.join(" ").trim_end().into(), false);
        }
        let count = |brackets: [char; 4]| word.replace("->", "").matches(brackets).count();
        depth = (depth + count(['(', '[', '<', '{'])).saturating_sub(count([')', ']', '>', '}']));
    }
    (kept.join(" "), true)
}

/// A word up to any quoted text, query or `=`, and whether that is all of it. Of an account at a host nothing stays.
fn without_value(word: &str) -> (&str, bool) {
    let masked = IDIOM.replace_all(word, |found: &regex::Captures<'_>| "_".repeat(found[0].len()));
    let is_code = |letter: char| letter.is_alphanumeric() || "_$.:<>()[]{}*&,~+-#`;^|%/!".contains(letter);
    match masked.find(|letter| !is_code(letter)) {
        _ if masked.contains('@') => ("", false),
        Some(end) => (&word[..end], false),
        None => (word, true),
    }
}

/// A relative path loses its folders. `Task/Opcode`, `net/http.Get` and `java/lang/String.hashCode` are no paths.
fn without_folders(word: &str) -> &str {
    let Some((folders, last)) = word.trim_end_matches('/').rsplit_once('/') else { return word };
    let bare = last
        .trim_end_matches([')', ']'])
        .trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == ':');
    // Java calls a lambda's class `Outer$$Lambda/0x1234`.
    let is_file = !(folders.contains("$$Lambda") && last.starts_with("0x"))
        && EXTENSION.find(bare).is_some_and(|ending| !ending.as_str().contains(char::is_uppercase));
    let is_member = last.contains('.') || last.contains("::");
    if is_file {
        last
    } else if is_member || !folders.contains('/') {
        word
    } else {
        ""
    }
}

/// The file name of a binary or a source file, after its folder if that is one of the system's own.
pub fn binary(path: &str) -> Option<String> {
    if path.contains("://") {
        return unless_empty(code(before(&OPTION, path)));
    }
    let path = before(&ANOTHER_LOCATION, before(&OPTION, path));
    let path = path.split(['=', '"']).next().unwrap_or_default();
    let (folder, file) = path.split_at(path.rfind(['/', '\\']).map_or(0, |separator| separator + 1));
    let file = if BINARY_WITH_SPACES.is_match(file) { file.into() } else { unless_empty(words(file).0)? };
    Some(if SYSTEM_FOLDER.is_match(folder) { format!("{folder}{file}") } else { file })
}

pub fn is_binary(path: &str) -> bool {
    BINARY_EXTENSION.is_match(path)
}

/// With its dot, or empty.
pub fn extension(path: &str) -> &str {
    EXTENSION.find(path).map_or("", |found| found.as_str())
}

pub fn hex(text: &str) -> Option<String> {
    text.chars().all(|letter| letter.is_ascii_hexdigit() || letter == '-').then(|| text.into())
}

/// An address or a code of at most 64 bits, as events' fields spell them.
pub fn is_hex_number(text: &str) -> bool {
    text.strip_prefix("0x").is_some_and(|digits| u64::from_str_radix(digits, 16).is_ok())
}

/// `\\MACHINE\Object(instance)\Counter` without the machine, or else a name.
pub fn counter(text: &str) -> Option<String> {
    let Some(path) = COUNTER_PATH.captures(text) else { return name(text) };
    let instance =
        path.name("instance").map(|instance| format!("({})", name(instance.as_str()).unwrap_or_default()));
    Some(format!(r"\{}{}\{}", &path["object"], instance.unwrap_or_default(), &path["counter"]))
}

/// The system and its version, without what a kernel's builder added.
pub fn system(text: &str) -> Option<String> {
    Some(VERSION.find(text)?.as_str().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_code_stay_whole() {
        for text in [
            "main",
            "v8::internal::RegExp::Compile",
            "app!main",
            "?!?",
            "std::vector<int, std::allocator<int> >::push_back(int const&) const",
            "void std::sort<long*>(long*, long*)",
            "(anonymous namespace)::run(unsigned long long, char const*)",
            "operator new(unsigned long)",
            "Cart::operator!=(Cart const&) const",
            "operator/",
            "<alloc::vec::Vec<T, A> as core::ops::drop::Drop>::drop",
            "core::ptr::drop_in_place<Reader<'_>>",
            "app::run::{{closure}}",
            "memcpy@plt",
            "net/http.(*conn).serve",
            "java/lang/String.hashCode",
            "com.shop.Cart$$Lambda$14/0x0000000800c03000.run",
            "shop!Shop.Order.Add(class System.String, int32)",
            "shop!Shop.Open(class System.String,value class Shop.Options,value class System.Guid)",
            "ProcessOrder(int id, Cart cart)",
            "-[NSObject init]",
            "(garbage collector)",
            "Type System.Byte[]",
            "GC/Start",
            "kworker/0:1",
            ".NET TP Worker",
            "Thread (12)",
            "Windows Kernel",
            "/usr/lib/x86_64-linux-gnu/libc.so.6!malloc",
        ] {
            assert_eq!(name(text).as_deref(), Some(text));
        }
    }

    #[test]
    fn what_follows_a_name_goes() {
        for (text, expected) in [
            ("/home/a b/My Work/app!main", "app!main"),
            (r"C:\Users\O'Neil\Program Files (x86)\app!main", "app!main"),
            ("py::hot:/srv/some team/src/app.py", "py::hot:app.py"),
            ("JS:*draw file:///home/a/app.js:3:7", "JS:*draw app.js:3:7"),
            ("hot (/srv/team/app.py:12)", "hot (app.py:12)"),
            ("load https://ann:pw@shop.example/js/app.js?token=x", "load app.js"),
            ("GET https://shop.example/api/orders/7?token=x", "GET"),
            ("open /srv/team/plans", "open"),
            ("src/team/app.py", "app.py"),
            ("tool --password x", "tool"),
            ("tool the password is x", "tool"),
            ("login(the password is x)", "login"),
            ("query(\"select 1\")", "query("),
            ("token=x", "token"),
            ("[jit]!RegExp:x[a-f]word", "[jit]!RegExp"),
            ("Process64 app (7) Args: --token x", "Process64 app (7) Args: "),
        ] {
            assert_eq!(name(text).as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn only_the_systems_own_folders_stay() {
        for (path, expected) in [
            ("/mnt/c/Users/Some Name/Some Folder/spin", "spin"),
            (r"\Device\Mup\;LanmanRedirector\;Z:00a1\server\team\My App.exe", "My App.exe"),
            ("/usr/local/team/lib/libx.so", "libx.so"),
            (r"C:\Windows\Temp\team\x.dll", "x.dll"),
            (r"C:\Windows\System32\ntdll.dll", r"C:\Windows\System32\ntdll.dll"),
            (r"\SystemRoot\system32\drivers\tcpip.sys", r"\SystemRoot\system32\drivers\tcpip.sys"),
            ("[kernel.kallsyms]", "[kernel.kallsyms]"),
        ] {
            assert_eq!(binary(path).as_deref(), Some(expected));
        }
    }
}
