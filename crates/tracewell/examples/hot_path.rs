//! Prints a trace's costliest functions, and the path down its call tree that costs most: `hot_path FILE…`.

use tracewell::{StackQuery, Trace};

fn main() -> tracewell::Result<()> {
    let trace = Trace::open_all(std::env::args_os().skip(1))?.with_symbols("")?;
    trace.diagnostics().iter().for_each(|problem| eprintln!("{:?}: {}", problem.severity, problem.message));

    let stacks = trace.stacks(&StackQuery::new())?;
    for function in stacks.by_name().iter().take(5) {
        println!("{:5.1}%  {}", 100.0 * function.exc / stacks.root().inc(), function.name);
    }
    for (depth, call) in std::iter::successors(Some(stacks.root()), |call| call.children().next()).enumerate()
    {
        println!("{:depth$}{}", "", call.name());
    }
    Ok(())
}
