//! Flags that `helm template` accepts and that change nothing for a local chart.
//! They are accepted so that scripts keep working.

use clap::{Arg, ArgAction, ArgMatches, Command};

const SWITCHES: [&str; 12] = [
    "atomic",
    "create-namespace",
    "devel",
    "disable-openapi-validation",
    "force-conflicts",
    "force-replace",
    "hide-notes",
    "render-subchart-notes",
    "replace",
    "rollback-on-failure",
    "skip-crds",
    "take-ownership",
];
const WITH_VALUE: [&str; 5] = [
    "description",
    "kube-context",
    "kubeconfig",
    "timeout",
    "version",
];
const WITH_OPTIONAL_VALUE: [&str; 3] = ["server-side", "wait", "wait-for-jobs"];

pub struct Arguments;

impl clap::Args for Arguments {
    fn augment_args(command: Command) -> Command {
        let flag = |name: &'static str| Arg::new(name).long(name).hide(true);
        let switch = |name| flag(name).action(ArgAction::SetTrue);
        let optional = |name| flag(name).num_args(0..=1).require_equals(true);
        command
            .args(SWITCHES.map(switch))
            .args(WITH_VALUE.map(flag))
            .args(WITH_OPTIONAL_VALUE.map(optional))
            .arg(switch("generate-name").short('g'))
            .arg(flag("labels").short('l'))
            .arg(optional("dry-run").value_parser(["client", "true"]))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Arguments {
    fn from_arg_matches(_: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self)
    }

    fn update_from_arg_matches(&mut self, _: &ArgMatches) -> Result<(), clap::Error> {
        Ok(())
    }
}
