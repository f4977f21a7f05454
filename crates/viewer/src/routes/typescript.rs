//! Writes the page's types from the Rust ones. `UPDATE_TYPES=1 cargo test -p tracewell-viewer` renews them.

use std::collections::BTreeMap;

use anyhow::Result;
use tracewell_analysis::stacks::Patterns;
use tracewell_query::Page;
use ts_rs::{Config, TS, TypeVisitor};

use super::request::{Request, Scope};
use crate::report::Report;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/web/src/api/types.ts");
const HEADER: &str = "// Generated from the Rust types by src/routes/typescript.rs. Do not edit.\n";

pub struct Types {
    config: Config,
    declarations: BTreeMap<String, String>,
    routes: Vec<String>,
}

impl TypeVisitor for Types {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        if T::output_path().is_some() {
            let declaration = format!("{}export {}\n", T::docs().unwrap_or_default(), T::decl(&self.config));
            if let Some(known) = self.declarations.insert(T::ident(&self.config), declaration.clone()) {
                return assert_eq!(known, declaration, "two types have one name");
            }
        }
        T::visit_dependencies(self);
        T::visit_generics(self);
    }
}

impl Types {
    fn add<Asked: TS + 'static>(&mut self, name: &str, answer: &str) {
        self.visit::<Asked>();
        self.routes.push(format!("  {name}: [Scope & Page & {}, {answer}];\n", Asked::name(&self.config)));
    }

    pub fn add_route<Asked: TS + 'static, Answer: TS + 'static>(
        &mut self,
        name: &str,
        _: fn(&Request<'_>, Asked) -> Result<Answer>,
    ) {
        self.visit::<Answer>();
        self.add::<Asked>(name, &Answer::name(&self.config));
    }

    pub fn add_file_route<Asked: TS + 'static>(
        &mut self,
        name: &str,
        _: fn(&Request<'_>, Asked) -> Result<Vec<u8>>,
    ) {
        self.add::<Asked>(name, "Blob");
    }

    /// With those that no route names.
    pub fn new() -> Self {
        let config = Config::new().with_large_int("number");
        let mut types = Self { config, declarations: BTreeMap::new(), routes: Vec::new() };
        types.visit::<(Scope, Page, Patterns, Report)>();
        types
    }

    pub fn check_file(self) {
        let declarations: Vec<String> = self.declarations.into_values().collect();
        let text = format!(
            "{HEADER}\n{}\nexport interface Routes {{\n{}}}\n",
            declarations.join("\n"),
            self.routes.concat()
        );
        let text: String = text.lines().flat_map(|line| [line.trim_end(), "\n"]).collect();
        if std::env::var_os("UPDATE_TYPES").is_some() {
            std::fs::write(FILE, &text).unwrap();
        }
        let stored = std::fs::read_to_string(FILE).unwrap();
        assert!(stored.lines().eq(text.lines()), "run `UPDATE_TYPES=1 cargo test -p tracewell-viewer`");
    }
}
