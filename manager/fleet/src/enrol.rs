//! How a runner comes by its certificate and, where its pod has none, its token.

use std::time::Duration;

use k8s_openapi::api::{
    authentication::v1::{
        BoundObjectReference, TokenRequest, TokenRequestSpec, TokenReview, TokenReviewSpec,
        TokenReviewStatus,
    },
    core::v1::ServiceAccount,
};
use kube::{Api, api::PostParams};
use pinnace_proto::{
    Credentials, EnrolRequest, Grant, IssuedAccess, MountedAccess, PROTOCOL, Place, RunnerIdentity,
    credentials::Access,
};
use tonic::Status;

use crate::{Shared, StartCause, launch::AUDIENCE};

/// The API server issues none shorter.
const SHORTEST_TOKEN: Duration = Duration::from_mins(10);
const POD_UID: &str = "authentication.kubernetes.io/pod-uid";

pub(crate) async fn enrol(shared: &Shared, request: EnrolRequest) -> Result<Credentials, Status> {
    let runner = shared.roster().candidate(&request.runner, &request.token)?;
    if let Place::Pod { uid, .. } = &runner.place
        && !is_of_pod(&review(shared, request.token).await?, uid)
    {
        return Err(Status::permission_denied("the token is not this runner's"));
    }
    if request.protocol != PROTOCOL {
        let message = format!(
            "the runner speaks protocol {} and the manager {PROTOCOL}",
            request.protocol
        );
        (shared.roster()).start_failed(&runner.name, &StartCause::Image.because(&message));
        return Err(Status::permission_denied(message));
    }
    credentials(shared, &runner, &request.public_key).await
}

async fn review(shared: &Shared, token: String) -> Result<TokenReviewStatus, Status> {
    let review = TokenReview {
        spec: TokenReviewSpec {
            audiences: Some(vec![AUDIENCE.into()]),
            token: Some(token),
        },
        ..TokenReview::default()
    };
    let reviews = Api::all(shared.client.clone());
    let review = reviews.create(&PostParams::default(), &review).await;
    let review = review.map_err(|error| unavailable("review a runner's token", &error))?;
    Ok(review.status.unwrap_or_default())
}

fn is_of_pod(review: &TokenReviewStatus, uid: &str) -> bool {
    let extra = review.user.as_ref().and_then(|user| user.extra.as_ref());
    review.authenticated == Some(true)
        && review.audiences.iter().flatten().any(|it| it == AUDIENCE)
        && (extra.and_then(|extra| extra.get(POD_UID))).is_some_and(|uids| *uids == [uid])
}

pub(crate) async fn credentials(
    shared: &Shared,
    runner: &RunnerIdentity,
    public_key: &[u8],
) -> Result<Credentials, Status> {
    let lifetime = shared.options.runner_certificate_lifetime.0;
    let access = match &runner.grant {
        Grant::None => None,
        Grant::Mounted { .. } => Some(Access::Mounted(MountedAccess {})),
        Grant::Issued { namespace, account } => {
            let token = issue_token(shared, &runner.name, namespace, account).await;
            let token = token.map_err(|error| {
                let status = unavailable("issue a runner's token", &error);
                let refusal = crate::launch::refusal(error, namespace);
                shared.roster().start_failed(&runner.name, &refusal);
                status
            })?;
            Some(Access::Issued(issued(&shared.config, &runner.place, token)))
        }
    };
    let trust = shared.trust();
    let certificate = trust.certify(runner, public_key, lifetime);
    Ok(Credentials {
        certificate: certificate.map_err(|error| Status::invalid_argument(error.to_string()))?,
        authorities: trust.bundle.clone(),
        lifetime_millis: u64::try_from(lifetime.as_millis()).unwrap_or(u64::MAX),
        access,
    })
}

async fn issue_token(
    shared: &Shared,
    runner: &str,
    namespace: &str,
    account: &str,
) -> kube::Result<String> {
    let lifetime = shared.options.runner_certificate_lifetime.0;
    let request = TokenRequest {
        spec: TokenRequestSpec {
            audiences: Vec::new(),
            expiration_seconds: lifetime.max(SHORTEST_TOKEN).as_secs().try_into().ok(),
            bound_object_ref: Some(BoundObjectReference {
                api_version: Some("v1".into()),
                kind: Some("Secret".into()),
                name: Some(runner.into()),
                uid: None,
            }),
        },
        ..TokenRequest::default()
    };
    let accounts = Api::<ServiceAccount>::namespaced(shared.client.clone(), namespace);
    let params = PostParams::default();
    let answer = accounts.create_token_request(account, &params, &request);
    Ok(answer.await?.status.map_or_default(|it| it.token))
}

/// A child process reaches the API server as the manager does.
fn issued(config: &kube::Config, place: &Place, token: String) -> IssuedAccess {
    let mut access = IssuedAccess {
        authorities: config.root_cert.clone().unwrap_or_default(),
        token,
        ..IssuedAccess::default()
    };
    if *place == Place::Process {
        access.server = config.cluster_url.to_string();
        access.tls_server_name = config.tls_server_name.clone().unwrap_or_default();
    }
    access
}

fn unavailable(step: &str, error: &kube::Error) -> Status {
    tracing::warn!(%error, "cannot {step}");
    Status::unavailable(format!("the manager cannot {step}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_token_for_our_audience_and_that_pod_enrols() {
        for (authenticated, audience, extra, expected) in [
            (true, AUDIENCE, json!({POD_UID: ["ours"]}), true),
            (false, AUDIENCE, json!({POD_UID: ["ours"]}), false),
            (true, "kubernetes", json!({POD_UID: ["ours"]}), false),
            (true, AUDIENCE, json!({POD_UID: ["theirs"]}), false),
            (true, AUDIENCE, json!({}), false),
        ] {
            let user = json!({"extra": extra});
            let status =
                json!({"authenticated": authenticated, "audiences": [audience], "user": user});
            let review = serde_json::from_value(status.clone()).unwrap();
            assert_eq!(is_of_pod(&review, "ours"), expected, "{status}");
        }
    }
}
