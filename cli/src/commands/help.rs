//! `completions` and `man-pages`: the command line's own description, for other programs.

use std::path::Path;

use canary_core::{Error, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::args::Cli;
use crate::exit::Exit;
use crate::output;

pub fn completions(shell: Shell) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "canary", &mut script);
    output::print(&String::from_utf8_lossy(&script))?;
    Ok(Exit::Holds)
}

pub fn man_pages(folder: &Path) -> Result<Exit> {
    let command = Cli::command().version(env!("CARGO_PKG_VERSION"));
    clap_mangen::generate_to(command, folder)
        .map_err(|error| Error::input(format!("{}: {error}", folder.display())))?;
    Ok(Exit::Holds)
}
