//! What an installation needs beside the program.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::CommandFactory;
use tracewell_base::Replacing;

use crate::arguments::ForceArgs;
use crate::{Cli, output};

const OTHER_NAMES: [&str; 4] = ["xperf", "wpr", "wpaexporter", "perfview"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add the commands xperf, wpr, wpaexporter and perfview, as other names of this program
    Names {
        /// Where to put them [default: beside this program]
        folder: Option<PathBuf>,
    },
    /// Print the script that completes commands and options in a shell
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
    /// Write the manual pages
    Man {
        /// Where to put them
        folder: PathBuf,
        #[command(flatten)]
        force: ForceArgs,
    },
}

fn add_name(program: &Path, link: &Path) -> Result<()> {
    if link.canonicalize().is_ok_and(|target| target == program) {
        return Ok(());
    } else if link.symlink_metadata().is_ok() {
        bail!("it exists, and is left as it is");
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink(program, link)?;
    #[cfg(not(unix))]
    std::fs::hard_link(program, link)?;
    Ok(())
}

/// The file name and the text of this command's page, and of each of its subcommands'.
fn add_pages(command: &clap::Command, pages: &mut Vec<(String, Vec<u8>)>) -> Result<()> {
    let page = clap_mangen::Man::new(command.clone());
    let mut text = Vec::new();
    page.render(&mut text)?;
    pages.push((page.get_filename(), text));
    command.get_subcommands().filter(|own| !own.is_hide_set()).try_for_each(|own| add_pages(own, pages))
}

fn write_pages(folder: &Path, replacing: Replacing) -> Result<()> {
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    let mut pages = Vec::new();
    add_pages(&program, &mut pages)?;
    let overwriting = tracewell_engine::Overwriting::of_files(replacing, &[] as &[&Path]);
    for (name, _) in &pages {
        overwriting.check_text(&folder.join(name), "a page of Tracewell's manual", |head| {
            head.starts_with(".ie ") && head.contains("\n.TH tracewell")
        })?;
    }
    // Pages are for every user to read, which a file that is written atomically is not.
    let write = || {
        std::fs::create_dir_all(folder)?;
        pages.iter().try_for_each(|(name, text)| std::fs::write(folder.join(name), text))
    };
    write().with_context(|| folder.display().to_string())
}

pub fn run(command: &Command) -> Result<ExitCode> {
    match command {
        Command::Names { folder } => {
            let program = std::env::current_exe()?.canonicalize()?;
            let folder = folder.clone().unwrap_or_else(|| program.with_file_name(""));
            for link in OTHER_NAMES.map(|name| folder.join(format!("{name}{}", std::env::consts::EXE_SUFFIX)))
            {
                add_name(&program, &link).with_context(|| link.display().to_string())?;
            }
            output::note(format_args!("{} are now in {}", OTHER_NAMES.join(", "), folder.display()));
        }
        Command::Completions { shell } => {
            // The library panics at a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "tracewell", &mut script);
            output::to_stdout(|out| Ok(out.write_all(&script)?))?;
        }
        Command::Man { folder, force } => write_pages(folder, force.replacing())?,
    }
    Ok(ExitCode::SUCCESS)
}
