//! A chart's `crds/`: installed ahead of the release, outside its manifest, and never deleted.

use std::time::Duration;

use futures::future::{join_all, try_join_all};
use pinnace_chart::Resolved;

use tokio::time::{Instant, sleep};

use crate::apply::{Applied, Applier, Method, batches};
use crate::cluster::{ApiError, Call, Discovery};
use crate::error::{During, Error, Result};
use crate::fields::text;
use crate::manifest;
use crate::object::{Object, ObjectId};
use crate::observer::{Observer, Phase};
use crate::options::{CrdPolicy, Desired, Readiness};
use crate::session::Session;
use crate::wait::Goal;

const ESTABLISH_TIMEOUT: Duration = Duration::from_mins(1);
/// A CRD that is not served by then is asked why.
const USUALLY_ESTABLISHED: Duration = Duration::from_secs(2);

/// A chart's CRDs, and what the policy makes of them.
pub(crate) struct Crds {
    /// All of them, whatever the policy.
    pub ids: Vec<ObjectId>,
    /// Those to write.
    pub due: Vec<Object>,
    pub method: Method,
}

impl Crds {
    pub fn plan(
        chart: &Resolved,
        desired: &Desired,
        server_side: bool,
        discovery: &Discovery,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let method = match (desired.crds, server_side) {
            (CrdPolicy::Create | CrdPolicy::CreateReplace, true) => Method::ServerSide,
            (CrdPolicy::CreateReplace, false) => Method::Replace,
            _ => Method::Create,
        };
        let skip = desired.crds == CrdPolicy::Skip;
        let mut crds = Self {
            ids: Vec::new(),
            due: Vec::new(),
            method,
        };
        for file in chart.crds() {
            let objects = read(&file.data, desired, discovery, observer).during(|| {
                format!(
                    "failed to parse CustomResourceDefinitions from {}",
                    file.path
                )
            });
            let objects = if skip {
                objects.unwrap_or_default()
            } else {
                objects?
            };
            for crd in objects {
                crds.ids.push(crd.address.id());
                if !skip && (method != Method::Create || !discovery.knows(&crd.body)) {
                    crds.due.push(crd);
                }
            }
        }
        Ok(crds)
    }

    /// Writes them and waits until their kinds are served.
    pub async fn install(&self, session: &Session) -> Result<()> {
        if self.due.is_empty() {
            return Ok(());
        }
        let message = format!("applying {} CustomResourceDefinition(s)", self.due.len());
        session.log(message.clone());
        session.report(Phase::Preparing, message, 0, self.due.len());
        let applier = Applier::new(session, self.method);
        let install = async {
            let mut written = Vec::new();
            for batch in batches(&self.due) {
                let results = join_all(batch.iter().map(|crd| write(&applier, crd))).await;
                for result in results {
                    written.extend(result?);
                }
            }
            (served(session, &written).await)
                .during(|| "failed to wait for CustomResourceDefinition(s)")?;
            session.definitions.note_all_served();
            Ok::<_, Error>(())
        };
        install
            .await
            .during(|| "failed to apply CustomResourceDefinitions")
    }
}

fn read(
    file: &[u8],
    desired: &Desired,
    discovery: &Discovery,
    observer: &dyn Observer,
) -> Result<Vec<Object>> {
    let mut bodies = manifest::parse(file)?;
    bodies.retain(|body| {
        let kind = text(&body["kind"]);
        let is_crd = manifest::is_crd(body);
        if !is_crd {
            observer.warn(format!(
                "ignoring {kind} {} in crds/",
                body["metadata"]["name"]
            ));
        }
        is_crd
    });
    for body in bodies.iter_mut().filter(|_| !desired.crd_labels.is_empty()) {
        let labels = desired
            .crd_labels
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()));
        manifest::set_metadata(body, "labels", labels);
    }
    manifest::resolve(bodies, discovery, "")
}

/// Returns the CRD unless the policy leaves an existing one alone.
async fn write<'a>(applier: &Applier<'_>, crd: &'a Object) -> Result<Option<&'a Object>> {
    match applier.apply(crd).await {
        Ok(_) => Ok(Some(crd)),
        Err(error) if error.api().is_some_and(ApiError::already_exists) => Ok(None),
        Err(error) => Err(error.during(format!(
            "failed to create CustomResourceDefinition {}",
            crd.address.name
        ))),
    }
}

/// Discovery lists a kind once its CRD is established, and is far smaller than a watch on the CRD.
async fn served(session: &Session, crds: &[&Object]) -> Result<()> {
    let started = Instant::now();
    let mut pause = Duration::from_millis(10);
    let mut missing = crds.to_vec();
    while !missing.is_empty() {
        if started.elapsed() > ESTABLISH_TIMEOUT {
            return Err(Error::Wait(format!(
                "{} is established but not served",
                missing[0].address
            )));
        }
        if started.elapsed() > USUALLY_ESTABLISHED {
            let mut reads = Vec::new();
            for crd in &missing {
                reads.push(read_live(session, crd));
            }
            let readiness = Readiness::Status(pinnace_expr::HealthChecks::default());
            let goal = Goal::Ready {
                readiness: &readiness,
                jobs: false,
            };
            let left = ESTABLISH_TIMEOUT.saturating_sub(started.elapsed());
            session
                .wait(try_join_all(reads).await?, goal, Phase::Preparing, left)
                .await?;
        }
        let discovery = session.rediscover().await?;
        missing.retain(|crd| !discovery.reflects(&crd.body));
        if !missing.is_empty() {
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(1));
        }
    }
    Ok(())
}

async fn read_live(session: &Session, crd: &Object) -> Result<Applied> {
    let live = session.api().fetch(Call::get(&crd.address)).await?;
    Ok(Applied::new(&crd.address, live))
}
