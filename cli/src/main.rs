//! The `pinnace` command. Each verb is a module.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod name_service;
mod template;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Arg, ArgAction, CommandFactory, Parser};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Installs and operates Pinnace, and renders Helm charts as it does.
#[derive(Parser)]
#[command(name = "pinnace", version)]
enum Command {
    #[command(flatten)]
    Render(Render),
    #[command(flatten)]
    Preview(pinnace_preview::Command),
    #[command(flatten)]
    Operate(pinnace_operate::Command),
    /// Print a shell's completions, as in `source <(pinnace completion bash)`.
    Completion { shell: clap_complete::Shell },
}

/// Parsed on its own, so that a render does not pay for setting up the other verbs' flags.
#[derive(Parser)]
#[command(name = "pinnace")]
enum Render {
    /// Render a chart and print its manifests, like `helm template`.
    #[command(
        args_override_self = true,
        mut_args = allow_explicit_switch,
        override_usage = "pinnace template [NAME] CHART [OPTIONS]"
    )]
    Template(template::Arguments),
}

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if cfg!(target_feature = "crt-static") {
        name_service::use_built_in_modules();
    }
    let verb = std::env::args_os().nth(1).unwrap_or_default();
    // As with `kubectl diff`, 1 means that there are differences.
    let is_diff = verb == "diff";
    let (mut success, failure) = (ExitCode::SUCCESS, ExitCode::from(1 + u8::from(is_diff)));
    let command = if verb == "template" {
        Render::try_parse().map(Command::Render)
    } else {
        Command::try_parse()
    };
    let outcome = match command {
        Ok(Command::Preview(verb)) => verb.run().map(|status| success = status),
        Ok(Command::Render(Render::Template(arguments))) => template::run(&arguments),
        Ok(Command::Operate(verb)) => verb.run(),
        Ok(Command::Completion { shell }) => complete(shell),
        // Like Helm, and unlike clap, a usage error exits with 1.
        Err(usage) => {
            let is_help = usage.print().is_ok() && !usage.use_stderr();
            return if is_help { ExitCode::SUCCESS } else { failure };
        }
    };
    match outcome {
        Err(error) if !is_closed_pipe(&error) => {
            eprintln!("Error: {error:#}");
            failure
        }
        _ => success,
    }
}

fn complete(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // The generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "pinnace", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

/// `| head` is not a failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Helm's switches also take a value, as in `--include-crds=false`.
fn allow_explicit_switch(flag: Arg) -> Arg {
    if !matches!(flag.get_action(), ArgAction::SetTrue) {
        return flag;
    }
    flag.action(ArgAction::Set)
        .value_parser(clap::value_parser!(bool))
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
        .default_value("false")
        .value_name("BOOL")
        .hide_default_value(true)
        .hide_possible_values(true)
}
