//! Reads the process's arguments, and complains of them without showing a secret.

use std::ffi::OsString;

use clap::Parser;

use super::{Cli, Command};
use crate::exit::Exit;
use crate::{output, secrets};

/// Ends the process if the arguments are wrong, or only ask for help.
pub fn parse() -> Command {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    put_command_first(&mut arguments);
    let error = match Cli::try_parse_from(&arguments) {
        Ok(cli) => return cli.command,
        Err(error) => error,
    };
    if !error.use_stderr() {
        error.exit();
    }
    for line in without_secrets(error.to_string(), &arguments).lines() {
        eprintln!("{}", output::printable(line));
    }
    std::process::exit(Exit::Usage as i32)
}

/// `canary --db X check` means `canary check --db X`.
fn put_command_first(arguments: &mut [OsString]) {
    let command_at = match arguments.get(1).and_then(|first| first.to_str()) {
        Some("--db") => 3,
        Some(first) if first.starts_with("--db=") => 2,
        _ => return,
    };
    if let Some(moved) = arguments.get_mut(1..=command_at) {
        moved.rotate_right(1);
    }
}

/// clap quotes the argument, or the option's value, that it could not use.
fn without_secrets(mut complaint: String, arguments: &[OsString]) -> String {
    for argument in arguments {
        let argument = argument.to_string_lossy();
        complaint = complaint.replace(&*argument, secrets::masked(&argument));
        if argument.starts_with('-')
            && let Some((_, value)) = argument.split_once('=')
        {
            complaint = complaint.replace(value, secrets::masked(value));
        }
    }
    complaint
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn the_database_may_come_before_the_command() {
        let cases = [
            ("canary --db x check T", "canary check --db x T"),
            ("canary --db=x check", "canary check --db=x"),
            ("canary --db x", "canary --db x"),
        ];
        for (typed, meant) in cases {
            let mut arguments = words(typed);
            put_command_first(&mut arguments);
            assert_eq!(arguments, words(meant));
        }
    }
}
