//! Where a stack is, as its user would say: in which function of their own, and in which call from there.

use std::sync::OnceLock;

use tracewell_model::tables::Module;
use tracewell_model::{FrameId, IdVec, StackId};
use tracewell_stacks::{FrameKind, FrameName};

use crate::Analysis;

/// Whose code a frame is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    Kernel,
    /// A language's own library or runtime.
    Runtime,
    /// Another library that came with the system.
    Library,
    Own,
}

/// Modules, in lower case and without their versions.
const RUNTIME_MODULES: &[&str] = &[
    "libc",
    "libm",
    "libpthread",
    "libdl",
    "librt",
    "libstdc++",
    "libc++",
    "libgcc_s",
    "libgomp",
    "ld",
    "libjemalloc",
    "libtcmalloc_minimal",
    "libmimalloc",
    "[vdso]",
    "libjava",
    "libjli",
    "libnet",
    "libnio",
    "libzip",
    "libcoreclr",
    "libclrjit",
    "libsystem",
    "ntdll",
    "kernel32",
    "kernelbase",
    "ucrtbase",
    "msvcrt",
    "vcruntime140",
    "user32",
    "win32u",
    "wow64",
    "wow64cpu",
    "clr",
    "coreclr",
    "clrjit",
    "mscorlib",
    "mscorwks",
    "system",
    "microsoft",
];
/// How the names of runtimes' functions begin, which are linked or inlined into a program.
const RUNTIME_FUNCTIONS: &[&str] = &[
    "std::",
    "core::",
    "alloc::",
    "runtime.",
    "sync.",
    "syscall.",
    "internal/",
    "__",
    "_IO_",
    "_int_",
    "pthread_",
];
const RUNTIME_SOURCES: &[&str] = &["/usr/include/", "/usr/lib/gcc/", "/rustc/", "/.cargo/registry/"];
const PACKAGE_FOLDERS: &[&str] = &["/site-packages/", "/dist-packages/", "/node_modules/"];
const JAVA_PACKAGES: &[&str] = &["java.", "javax.", "jdk.", "sun."];
const SYSTEM_FOLDERS: &[&str] = &["/usr/lib", "/lib/", "/lib64/"];
const WRAPPER_PARTS: &[&str] = &["malloc", "calloc", "realloc", "palloc", "strdup"];
const CALLERS_SHOWN: usize = 3;

/// `std::sort<…>` for a name that fills a line.
fn without_type_arguments(name: &str) -> String {
    match name.find('<').zip(name.rfind('>')) {
        Some((first, last)) if first < last && !name[..first].ends_with('!') => {
            format!("{}<…>{}", &name[..first], &name[last + 1..])
        }
        _ => name.into(),
    }
}

fn is_runtimes(function: &str) -> bool {
    // A template's name begins with the type that it returns.
    let head = function.trim_start_matches('<').split(['<', '(']).next().unwrap_or_default();
    let name = head.rsplit(' ').next().unwrap_or_default();
    let begins = |name: &str| RUNTIME_FUNCTIONS.iter().any(|start| name.starts_with(start));
    begins(head) || begins(name) || function == "_start" || function.ends_with("@plt")
}

/// For code of Python, Java or Node, and for the binaries that come with it.
fn origin_in_language(name: &FrameName, module: &Module) -> Option<Origin> {
    let (path, function) = (&module.path, name.function().unwrap_or_default());
    let is_script = module.has_role(Module::SCRIPT);
    if module.has_role(Module::INTERPRETER) {
        Some(Origin::Runtime)
    } else if PACKAGE_FOLDERS.iter().any(|folder| path.contains(folder)) {
        Some(Origin::Library)
    } else if path.contains("/lib/python3")
        || is_script
            && (path.starts_with("<frozen")
                || path.starts_with("node:")
                || JAVA_PACKAGES.iter().any(|start| function.starts_with(start)))
    {
        Some(Origin::Runtime)
    } else {
        is_script.then_some(Origin::Own)
    }
}

fn origin_of(name: &FrameName, module: Option<&Module>, file: Option<&str>) -> Origin {
    if let Some(origin) = module.and_then(|module| origin_in_language(name, module)) {
        return origin;
    }
    let short = name.module().unwrap_or_default().to_lowercase();
    let stem = short.split(['.', '-']).next().unwrap_or_default();
    let is_library = match module {
        Some(module) if module.file_name().contains(".so") => {
            SYSTEM_FOLDERS.iter().any(|folder| module.path.starts_with(folder))
        }
        Some(module) => {
            let path = module.path.to_lowercase();
            path.contains(r"\windows\") && path.ends_with(".dll")
        }
        None => short.starts_with("lib"),
    };
    if module.is_some_and(|module| module.is_kernel) || ["kernel", "[kernel", "ntoskrnl"].contains(&stem) {
        Origin::Kernel
    } else if name.kind() != FrameKind::Code
        || name.is_unnamed() && name.module().is_none()
        || RUNTIME_MODULES.contains(&stem) && (is_library || !short.contains(".so") && stem != "ld")
        || name.function().is_some_and(is_runtimes)
        || file.is_some_and(|file| RUNTIME_SOURCES.iter().any(|folder| file.contains(folder)))
    {
        Origin::Runtime
    } else if is_library {
        Origin::Library
    } else {
        Origin::Own
    }
}

/// As far as its name alone tells.
pub(crate) fn is_own_name(name: &FrameName) -> bool {
    origin_of(name, None, None) == Origin::Own
}

/// Those of each frame's functions, outermost first.
#[derive(Default)]
struct Origins(OnceLock<IdVec<FrameId, Vec<Origin>>>);

/// A function on a stack.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub name: &'a FrameName,
    pub origin: Origin,
    /// The stack that ends in it.
    pub stack: StackId,
    /// Among the functions at that frame.
    inline_depth: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Place<'a> {
    /// The innermost named function of the user's own; in a program with no names, that of a library.
    pub function: Option<&'a FrameName>,
    /// The first named function that it called from there.
    pub call: Option<&'a FrameName>,
    /// The named functions above it that are no runtime's, innermost first.
    pub callers: Vec<&'a FrameName>,
    /// Whether code of its own module that has no name lies below it.
    pub is_above_unnamed: bool,
    /// That function's file, without its folder, and line.
    line: Option<(&'a str, u32)>,
    /// The innermost frame outside the kernel, for when nothing has a name.
    innermost: Option<&'a FrameName>,
}

impl<'a> Place<'a> {
    pub fn frame(&self) -> Option<&'a FrameName> {
        self.function.or(self.call).or(self.innermost)
    }

    pub fn name(&self) -> Option<&'a str> {
        self.frame().map(FrameName::without_parameters)
    }

    /// ` in app!save`, or nothing.
    pub fn within(&self) -> String {
        self.name().map_or(String::new(), |name| format!(" in {name}"))
    }

    /// `save < handle < main`.
    pub fn caller_list(&self) -> Option<String> {
        let names: Vec<&str> =
            self.callers.iter().take(CALLERS_SHOWN).map(|name| name.without_parameters()).collect();
        (!names.is_empty()).then(|| names.join(" < "))
    }

    /// ` in app!save at save.c:12 (libc!fsync), called from app!main`, or nothing.
    pub fn in_full(&self) -> String {
        let line = self.line.map(|(file, line)| format!(" at {file}:{line}"));
        let call = self
            .function
            .and(self.call)
            .map(|call| format!(" ({})", without_type_arguments(call.without_parameters())));
        let callers = self.caller_list().map(|list| format!(", called from {list}"));
        [Some(self.within()), line, call, callers].into_iter().flatten().collect()
    }
}

impl Analysis {
    /// The functions on a stack, innermost first.
    pub(crate) fn calls(&self, stack: StackId) -> Vec<Call<'_>> {
        let names = &self.trace.names;
        let known = self.known.get::<Origins>();
        let origins = known.0.get_or_init(|| {
            let of_frame = |frame: FrameId| {
                let file = |depth: usize| Some(names.text(names.symbols(frame).get(depth)?.file?));
                let module = names.frames[frame].module.map(|module| &names.modules[module]);
                let functions = self.frame_names().get(frame).iter().enumerate();
                functions.map(|(depth, name)| origin_of(name, module, file(depth))).collect()
            };
            names.frames.entries().map(|(frame, _)| of_frame(frame)).collect()
        });
        let stacks = std::iter::successors(Some(stack), |&stack| names.stacks[stack].parent);
        let calls = stacks.flat_map(|stack| {
            let frame = names.stacks[stack].frame;
            let functions = self.frame_names().get(frame).iter().zip(&origins[frame]).enumerate().rev();
            // Where it runs no script, as when it compiles or collects, an interpreter's own functions are all there is to name.
            let is_alone =
                self.has_role(stack, Module::INTERPRETER) && !self.frame_names().is_plumbing(stack);
            functions.map(move |(inline_depth, (name, &origin))| {
                let origin = if is_alone && !name.function().is_some_and(is_runtimes) {
                    Origin::Library
                } else {
                    origin
                };
                Call { name, origin, stack, inline_depth }
            })
        });
        calls.collect()
    }

    /// Whether the module of a stack's last frame has it.
    pub(crate) fn has_role(&self, stack: StackId, role: &str) -> bool {
        let names = &self.trace.names;
        names.frames[names.stacks[stack].frame]
            .module
            .is_some_and(|module| names.modules[module].has_role(role))
    }

    fn line_of(&self, call: &Call<'_>) -> Option<(&str, u32)> {
        let names = &self.trace.names;
        let symbol = names.symbols(names.stacks[call.stack].frame).get(call.inline_depth)?;
        Some((names.text(symbol.file?).rsplit(['/', '\\']).next()?, symbol.line?))
    }

    pub(crate) fn place(&self, stack: Option<StackId>) -> Place<'_> {
        self.place_among(&stack.map(|stack| self.calls(stack)).unwrap_or_default())
    }

    /// A program's own wrappers of `malloc` say nothing of who wanted the memory.
    pub(crate) fn place_of_allocation(&self, stack: Option<StackId>) -> Place<'_> {
        let mut calls = stack.map(|stack| self.calls(stack)).unwrap_or_default();
        let is_wrapper = |call: &Call<'_>| {
            let name = call.name.bare().to_lowercase();
            name.ends_with("alloc") || WRAPPER_PARTS.iter().any(|part| name.contains(part))
        };
        let inner = calls
            .iter()
            .take_while(|call| call.origin < Origin::Library || call.name.is_unnamed() || is_wrapper(call));
        let count =
            inner.enumerate().filter(|(_, call)| is_wrapper(call)).last().map_or(0, |(last, _)| last + 1);
        calls[..count].iter_mut().for_each(|call| call.origin = call.origin.min(Origin::Runtime));
        self.place_among(&calls)
    }

    fn place_among<'a>(&'a self, calls: &[Call<'a>]) -> Place<'a> {
        let is_named = |call: &&Call<'_>| call.name.function().is_some();
        let innermost_of = |origin| calls.iter().position(|call| call.origin == origin && is_named(&call));
        let found = innermost_of(Origin::Own).or_else(|| innermost_of(Origin::Library));
        // With no names, the runtime's functions that start a thread are still no call of the program's.
        let end = found.or_else(|| calls.iter().position(|call| call.origin >= Origin::Library));
        let (below, above) = calls.split_at(end.unwrap_or(0));
        let outside_kernel = |call: &&Call<'_>| call.origin != Origin::Kernel;
        let function = found.map(|position| calls[position].name);
        let mut callers: Vec<&FrameName> = (above.iter().skip(1).filter(is_named))
            .filter(|call| call.origin >= Origin::Library && Some(call.name) != function)
            .map(|call| call.name)
            .collect();
        callers.dedup();
        let in_user_mode = || calls.iter().filter(outside_kernel);
        let innermost = above.first().filter(|_| end.is_some()).or(in_user_mode().find(is_named));
        Place {
            function,
            call: below
                .iter()
                .filter(outside_kernel)
                .filter(|call| !self.frame_names().is_plumbing(call.stack))
                .rfind(is_named)
                .map(|call| call.name),
            callers,
            line: found.and_then(|position| self.line_of(&calls[position])),
            is_above_unnamed: function.is_some_and(|function| {
                below.iter().any(|call| call.name.is_unnamed() && call.name.module() == function.module())
            }),
            innermost: (innermost.into_iter().chain(in_user_mode()).chain(calls))
                .map(|call| call.name)
                .find(|name| name.kind() == FrameKind::Code),
        }
    }
}
