//! What a step works on, as its command line tells: its source file, or else what it makes.

use super::steps::Build;

const SOURCE_ENDINGS: &[&str] = &[
    "c", "cc", "cpp", "cxx", "c++", "m", "mm", "cu", "s", "asm", "f", "f90", "rs", "go", "java", "kt",
    "scala", "cs", "csproj", "vcxproj", "ts", "js", "mjs", "py", "pl", "rb", "sh", "swift", "hs", "ml", "y",
    "l", "proto", "idl", "rc", "tex",
];
/// Options whose next word is not what is worked on.
const OPTIONS_WITH_VALUES: &[&str] = &[
    "-MT",
    "-MF",
    "-MQ",
    "-include",
    "-dumpbase",
    "-dumpbase-ext",
    "-main-file-name",
    "-C",
    "-f",
    "-j",
    "-I",
];
/// Programs that are told what to make by a plain word.
const MAKERS: &[&str] = &["make", "gmake", "ninja"];
const MOST_ANCESTORS: usize = 3;

fn is_temporary(path: &str) -> bool {
    let file = path.rsplit(['/', '\\']).next().unwrap_or_default();
    file.starts_with("cc") && file.find('.') == Some("ccXXXXXX".len())
        || path.starts_with("/dev/")
        || path == "-"
}

fn target_of<'a>(program: &str, arguments: &'a str) -> Option<&'a str> {
    let words: Vec<&str> =
        arguments.split_whitespace().map(|word| word.trim_matches(['"', '\'', ';', '<', '>'])).collect();
    let after = |option: &str| words.windows(2).find(|pair| pair[0] == option).map(|pair| pair[1]);
    let is_value = |position: usize| {
        position > 0 && (OPTIONS_WITH_VALUES.contains(&words[position - 1]) || words[position - 1] == "-o")
    };
    let mut plain = (0..words.len())
        .filter(|&at| !is_value(at))
        .map(|at| words[at])
        .filter(|word| !word.starts_with('-') && !is_temporary(word));
    if MAKERS.contains(&program) {
        return plain.find(|word| !word.contains('=')).or_else(|| after("-C"));
    }
    let is_source = |word: &&str| {
        word.rsplit_once('.')
            .is_some_and(|(_, ending)| SOURCE_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)))
    };
    let mut sources = plain.clone().filter(is_source);
    let first_source = sources.next();
    let joined = |word: &&'a str| {
        ["/OUT:", "/out:", "-out:", "/Fo", "--output="].iter().find_map(|option| word.strip_prefix(option))
    };
    let output = after("-o").or_else(|| words.iter().find_map(joined)).filter(|path| !is_temporary(path));
    let is_file = |word: &&str| {
        word.rsplit_once('.').is_some_and(|(stem, ending)| {
            !stem.is_empty()
                && ending.starts_with(char::is_alphabetic)
                && ending.chars().all(char::is_alphanumeric)
        })
    };
    let only_source = first_source.filter(|_| sources.next().is_none());
    after("--crate-name").or(only_source).or(output).or(first_source).or_else(|| plain.find(is_file))
}

impl Build {
    /// A step that names nothing, as an assembler that is fed by a pipe does not, works on what its parent does.
    pub(super) fn target(&self, step: usize) -> Option<&str> {
        let above =
            std::iter::successors(Some(step), |&step| Some(self.steps[step].parent)).take(MOST_ANCESTORS);
        let mut tools = above.take_while(|&other| {
            other == step || other > 0 && ![step, other].iter().any(|&step| MAKERS.contains(&self.name(step)))
        });
        tools.find_map(|step| {
            // A step of a ninja log is named by its kind, and its command is the one that would make its output.
            let (program, arguments) = self.process(step)?.program_and_arguments();
            target_of(if MAKERS.contains(&program) { program } else { self.name(step) }, arguments)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_named_by_its_source_or_else_by_what_it_makes() {
        for (program, arguments, target) in [
            (
                "cc1",
                "-quiet -imultiarch x86_64-linux-gnu src/a.c -dumpbase a.c -o /tmp/ccAb12Cd.s",
                Some("src/a.c"),
            ),
            ("as", "--64 -o obj/a.o /tmp/ccAb12Cd.s", Some("obj/a.o")),
            ("ld", "-plugin /usr/lib/liblto_plugin.so -o app a.o b.o", Some("app")),
            ("cc", "a.c b.c -o app", Some("app")),
            ("rustc", "--crate-name parser src/lib.rs", Some("parser")),
            ("link", "/nologo /OUT:app.exe a.obj", Some("app.exe")),
            ("make", "-j 4 -C lib CC=cc install", Some("install")),
            ("gzip", "-9 data.tar", Some("data.tar")),
            ("sleep", "0.5", None),
        ] {
            assert_eq!(target_of(program, arguments), target, "{program} {arguments}");
        }
    }
}
