//! The `canary` command: a thin client of the SQL functions, and the parts that must live outside
//! a database. Results go to stdout and diagnostics to stderr.
#![deny(unsafe_code)]

mod advice;
mod args;
mod baseline;
mod commands;
mod db;
mod delivery;
mod dsn;
mod exit;
mod facts;
mod failure;
mod input;
mod output;
mod page;
mod sample;
mod secrets;
mod state;
mod stop;
mod tenants;

use std::process::ExitCode;

use args::Command;
use canary_core::{Kind, Result};
use commands::{accept, attest, checks, cycles, findings, help, migrations, records, schema, status, steer};
use exit::Exit;

fn dispatch(command: Command) -> Result<Exit> {
    match command {
        Command::Check(args) => checks::check(&args),
        Command::Init(args) => checks::init(&args),
        Command::Install(args) => checks::install(&args),
        Command::Prove(args) => checks::prove(&args),
        Command::Run(args) => cycles::run(&args),
        Command::Watch(args) => cycles::watch(&args),
        Command::Status(args) => status::status(&args),
        Command::Report(args) => page::report(&args),
        Command::List(args) => records::list(&args),
        Command::History(args) => records::history(&args),
        Command::Alerts(args) => records::alerts(&args),
        Command::Findings(args) => findings::findings(&args),
        Command::Explain(args) => findings::explain(&args),
        Command::Accept(args) => accept::accept(&args),
        Command::Unaccept(args) => accept::unaccept(&args),
        Command::Mute(args) => steer::mute(&args),
        Command::Uninstall(args) => steer::uninstall(&args),
        Command::Suspend(args) => steer::suspend(&args),
        Command::Resume(args) => steer::resume(&args),
        Command::Migrate(args) => migrations::migrate(&args),
        Command::Locks(args) => migrations::locks(&args),
        Command::JournalMode(args) => migrations::journal_mode(&args),
        Command::Export(args) => schema::export(&args),
        Command::Attest(args) => attest::attest(&args),
        Command::Diff(args) => schema::diff(&args),
        Command::Completions { shell } => help::completions(shell),
        Command::ManPages { folder } => help::man_pages(&folder),
    }
}

fn main() -> ExitCode {
    let command = args::parse();
    let stopping_is_normal = matches!(command, Command::Watch(_));
    let result = stop::listen().and_then(|()| dispatch(command));
    match (result, stop::signal()) {
        (Err(_), Some(_)) if stopping_is_normal => ExitCode::SUCCESS,
        (Err(_), Some(signal)) => ExitCode::from(128 + signal),
        (Ok(exit), _) => ExitCode::from(exit as u8),
        (Err(error), None) => {
            let exit = Exit::of(&error);
            let is_a_list = error.kind == Kind::NeedsProbe;
            let message = advice::for_terminal(error).to_string();
            if is_a_list {
                message.lines().for_each(output::warn);
            } else {
                output::warn(&message);
            }
            ExitCode::from(exit as u8)
        }
    }
}
