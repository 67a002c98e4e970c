//! `pinnace status`. It reads only HelmReleases, so it needs no more than a tenant's rights.

mod entry;
mod view;

use std::collections::BTreeMap;

use anyhow::Result;
use futures::StreamExt;
use kube::Api;
use kube::api::{DynamicObject, ListParams};
use kube::runtime::{WatchStreamExt, watcher};

use crate::connection::{explain, is_passing};
use crate::output::{Columns, print};
use crate::{ClusterFlags, Console, Format, Palette};
pub(crate) use entry::{Entry, State, read_all};

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";
/// Changes that arrive together are shown together.
const BATCH: usize = 1024;

#[derive(clap::Args)]
pub struct Arguments {
    /// One HelmRelease, to show in detail
    name: Option<String>,
    /// List the releases of every namespace
    #[arg(short = 'A', long, conflicts_with = "name")]
    all_namespaces: bool,
    /// Keep printing changes
    #[arg(short, long)]
    watch: bool,
    /// The format
    #[arg(short, long, default_value = "table")]
    output: Format,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Arguments {
    pub(crate) async fn run(&self) -> Result<()> {
        let connection = self.cluster.connect().await?;
        let namespace = (!self.all_namespaces).then_some(connection.namespace.as_str());
        let releases = connection.helm_releases(namespace).await?;
        // Even one release needs its neighbours, to say what blocks what.
        let entries = read_all(&releases, &ListParams::default()).await?;
        let mut entries = self.pick(entries);
        if let (Some(name), [entry]) = (&self.name, &mut entries[..])
            && !self.watch
            && entry.tells_of_a_failure()
        {
            entry.add_details(crate::details::read(&connection, name).await);
        }
        if let (Some(name), []) = (&self.name, &entries[..]) {
            return Err(connection.no_such_release(name));
        }
        let mut columns = Columns::default();
        match (&entries[..], self.output) {
            ([], Format::Table) => Console::new().warn(&match namespace {
                Some(namespace) => format!("namespace {namespace} has no HelmReleases; try -A"),
                None => "the cluster has no HelmReleases".to_owned(),
            }),
            _ if self.watch || self.name.is_some() => self.show(&entries, &mut columns, true)?,
            _ => (self.output).print(&entries, || self.table(&entries, &mut columns, true))?,
        }
        if self.watch {
            self.follow(releases, entries, columns).await?;
        }
        Ok(())
    }

    fn pick(&self, mut entries: Vec<Entry>) -> Vec<Entry> {
        entries.retain(|entry| self.name.as_ref().is_none_or(|name| *name == entry.name));
        entries
    }

    fn table(&self, entries: &[Entry], columns: &mut Columns, heading: bool) -> String {
        let heading = heading.then(view::heading);
        let rows = heading.into_iter().chain(entries.iter().map(view::row));
        let rows = rows.map(|row| row[usize::from(!self.all_namespaces)..].to_vec());
        columns.lay_out(&rows.collect::<Vec<_>>(), Palette::stdout())
    }

    /// Prints releases one by one, as a stream of changes needs.
    fn show(&self, entries: &[Entry], columns: &mut Columns, first: bool) -> Result<()> {
        if self.name.is_none() && self.output == Format::Table {
            return print(&self.table(entries, columns, first));
        }
        let palette = Palette::stdout();
        for entry in entries {
            print(match self.output {
                Format::Yaml if self.watch => "---\n",
                Format::Table if self.watch && palette.terminal => CLEAR_SCREEN,
                Format::Table if !first => "\n",
                _ => "",
            })?;
            self.output.print(entry, || view::detail(entry, palette))?;
        }
        Ok(())
    }

    async fn follow(
        &self,
        releases: Api<DynamicObject>,
        mut shown: Vec<Entry>,
        mut columns: Columns,
    ) -> Result<()> {
        let events = watcher(releases, watcher::Config::default()).default_backoff();
        let mut batches = Box::pin(events).ready_chunks(BATCH);
        let (mut known, mut listing) = (BTreeMap::new(), false);
        let (console, mut first) = (Console::new(), shown.is_empty());
        while let Some(batch) = batches.next().await {
            for event in batch {
                match event {
                    Ok(watcher::Event::Init) => (known, listing) = (BTreeMap::new(), true),
                    Ok(watcher::Event::InitDone) => listing = false,
                    Ok(watcher::Event::InitApply(object) | watcher::Event::Apply(object)) => {
                        let entry = Entry::of(&object);
                        known.insert(entry.key(), entry);
                    }
                    Ok(watcher::Event::Delete(object)) => {
                        known.remove(&Entry::of(&object).key());
                    }
                    Err(error) => tolerate(error, &console)?,
                }
            }
            if listing {
                continue;
            }
            let now = self.pick(entry::relate(known.values().cloned().collect()));
            let changes = entry::changes(&shown, &now);
            if !changes.is_empty() {
                self.show(&changes, &mut columns, std::mem::take(&mut first))?;
            }
            shown = now;
        }
        Ok(())
    }
}

/// A watch outlasts an API server's restart, but not a refusal.
fn tolerate(error: watcher::Error, console: &Console) -> Result<()> {
    let (watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error)) =
        error
    else {
        return Ok(());
    };
    let error = error.into();
    if !is_passing(&error) {
        return Err(error);
    }
    console.warn(&explain(&error));
    Ok(())
}
