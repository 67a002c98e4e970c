//! `pinnace logs`: a running job's log comes from its pod, a finished one's from its Event.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::{AsyncBufReadExt, StreamExt};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::api::{ListParams, LogParams};
use kube::{Api, ResourceExt};
use pinnace_api::names;
use tokio::time::{Instant, sleep};

use crate::output::print;
use crate::status::Entry;
use crate::{ClusterFlags, Connection, Console, details, printable};

const PERIOD: Duration = Duration::from_millis(500);
/// A job's Event is stored a moment after its release's status.
const EVENT_DELAY: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct Arguments {
    /// The HelmRelease
    name: String,
    /// Keep printing until the release has no job queued or running
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
}

/// A job that has ended.
#[derive(Eq, Hash, Ord, PartialEq, PartialOrd)]
struct Finished {
    began: Timestamp,
    log: String,
    outcome: String,
}

struct Reader<'a> {
    connection: Connection,
    console: Console,
    name: &'a str,
    /// Jobs that began by this time need no printing.
    shown: Timestamp,
}

impl Arguments {
    pub(crate) async fn run(&self) -> Result<()> {
        let connection = self.cluster.connect().await?;
        let namespace = Some(connection.namespace.as_str());
        let releases = connection.helm_releases(namespace).await?;
        let look = async || anyhow::Ok(releases.get_opt(&self.name).await?.as_ref().map(Entry::of));
        let mut reader = Reader {
            connection,
            console: Console::new(),
            name: &self.name,
            shown: Timestamp::MIN,
        };
        let (earlier, release) = (reader.finished().await?, look().await?);
        reader.shown = earlier.last().map_or(Timestamp::MIN, |job| job.began);
        match release.as_ref().filter(|release| release.action.is_some()) {
            Some(_) if self.follow => return reader.follow(earlier, look).await,
            Some(busy) if reader.copy_from_pod(busy, false).await? => return Ok(()),
            Some(busy) => reader.console.warn(&format!(
                "the current job's log cannot be read yet, and --follow waits for it ({})",
                progress(busy)
            )),
            None => {}
        }
        match (reader.finished().await?.pop(), release) {
            (Some(last), _) => {
                print(&printable(&last.log))?;
                reader.print_outcome(&last).await
            }
            (None, None) => Err(reader.connection.no_such_release(&self.name)),
            (None, Some(busy)) if busy.action.is_some() => Ok(()),
            (None, Some(idle)) => bail!(
                "no job of {} has ended for as long as the cluster keeps Events (an hour by \
                 default); `pinnace status -n {} {}` shows where it stands",
                idle.key(),
                idle.namespace,
                idle.name
            ),
        }
    }
}

fn progress(busy: &Entry) -> String {
    let action = busy.action.as_deref().unwrap_or_default();
    let line = format!("{action}: {}", busy.message);
    line.trim_end_matches([':', ' ']).to_owned()
}

fn time_of(line: &str) -> Option<Timestamp> {
    line.split(' ').next()?.parse().ok()
}

impl Reader<'_> {
    /// Oldest first. Events outlive their release, so an uninstall's log is here too.
    async fn finished(&self) -> Result<Vec<Finished>> {
        let Connection {
            client, namespace, ..
        } = &self.connection;
        let about = format!(
            "involvedObject.kind=HelmRelease,involvedObject.name={}",
            self.name
        );
        let events = Api::<Event>::namespaced(client.clone(), namespace);
        let events = events.list(&ListParams::default().fields(&about)).await?;
        let read = |mut event: Event| {
            let log = event.annotations_mut().remove(names::LOG)?;
            let ended = event.last_timestamp?.0;
            let message = event.message?;
            let message = message.split("\n\nLast Helm logs:").next()?;
            Some(Finished {
                began: time_of(&log).unwrap_or(ended),
                outcome: format!("{}: {message}\n", event.reason?),
                log,
            })
        };
        let mut jobs: Vec<_> = events.into_iter().filter_map(read).collect();
        jobs.sort();
        Ok(jobs)
    }

    async fn print_outcome(&self, job: &Finished) -> Result<()> {
        print(&printable(&job.outcome))?;
        let mut all = details::read(&self.connection, self.name).await.into_iter();
        let own = all.find(|details| job.log.lines().next() == Some(&details.log_start));
        own.map_or(Ok(()), |own| {
            print(&printable(&format!("{}\n", own.text.trim_end())))
        })
    }

    async fn follow(
        &mut self,
        earlier: Vec<Finished>,
        look: impl AsyncFn() -> Result<Option<Entry>>,
    ) -> Result<()> {
        let mut reported: HashSet<_> = earlier.into_iter().collect();
        let mut outcome_due = Instant::now() + EVENT_DELAY;
        loop {
            let busy = look().await?.filter(|release| release.action.is_some());
            if busy.is_some() {
                outcome_due = Instant::now() + EVENT_DELAY;
            }
            for job in self.finished().await? {
                if reported.contains(&job) {
                    continue;
                }
                self.console.clear();
                if job.began > self.shown {
                    print(&printable(&job.log))?;
                    self.shown = job.began;
                }
                self.print_outcome(&job).await?;
                reported.insert(job);
                outcome_due = Instant::now() + PERIOD;
            }
            match busy {
                None if Instant::now() >= outcome_due => return Ok(()),
                None => {}
                Some(busy) => {
                    if self.copy_from_pod(&busy, true).await? {
                        outcome_due = Instant::now() + EVENT_DELAY;
                    } else {
                        self.console.doing(&progress(&busy));
                    }
                }
            }
            sleep(PERIOD).await;
        }
    }

    /// Prints the release's newest job from its pod's log, which also holds its neighbours' jobs.
    /// Returns false if there is none to read: the runner may be a process, or beyond our rights.
    async fn copy_from_pod(&mut self, busy: &Entry, follow: bool) -> Result<bool> {
        let Some((namespace, pod)) = busy.runner.as_ref().and_then(|it| it.split_once('/')) else {
            return Ok(false);
        };
        let pods = Api::<Pod>::namespaced(self.connection.client.clone(), namespace);
        let mut params = LogParams {
            container: Some("runner".to_owned()),
            ..LogParams::default()
        };
        let [starting, finished] =
            ["starting", "finished"].map(|verb| format!("{verb} release={:?}", busy.key()));
        let so_far = pods.logs(pod, &params).await.unwrap_or_default();
        let is_start = |line: &&str| words_of(line).starts_with(&starting);
        let Some((start, began)) =
            (so_far.lines().rfind(is_start)).and_then(|line| Some((line, time_of(line)?)))
        else {
            return Ok(false);
        };
        if began <= self.shown {
            return Ok(follow);
        }
        params.follow = follow;
        let Ok(stream) = pods.log_stream(pod, &params).await else {
            return Ok(false);
        };
        self.console.clear();
        let (mut lines, mut inside) = (std::pin::pin!(stream.lines()), false);
        // If the stream breaks, the job's Event repeats the whole log, so that none of it is lost.
        while let Some(Ok(line)) = lines.next().await {
            if !inside {
                inside = line == start;
            } else if words_of(&line).starts_with(&finished) {
                self.shown = time_of(&line).unwrap_or(began);
                break;
            } else {
                print(&(printable(&line.replacen("  INFO ", " ", 1)) + "\n"))?;
            }
        }
        self.shown = self.shown.max(began);
        Ok(true)
    }
}

/// What a line of a runner's output says after its time and level.
fn words_of(line: &str) -> &str {
    line.split_once("  INFO ").map_or("", |(_, words)| words)
}
