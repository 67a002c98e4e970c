//! A client that stores nothing, whatever code uses it.

use http::{Method, Request};
use kube::{Client, Config, client::Body};
use tower::util::MapRequestLayer;

pub fn client(config: Config) -> kube::Result<Client> {
    let layer = MapRequestLayer::new(disarm);
    Ok(pinnace_client::builder(config)?.with_layer(&layer).build())
}

fn disarm(request: Request<Body>) -> Request<Body> {
    let (mut head, mut body) = request.into_parts();
    if !pinnace_client::only_asks(&head) {
        let path = head.uri.path();
        let query = head.uri.query().unwrap_or_default();
        let target = format!("{path}?dryRun=All&{query}");
        head.uri = target.parse().unwrap_or_default();
        // A delete's options are read from its body, and from the query only if it has none.
        if head.method == Method::DELETE {
            body = Body::empty();
        }
    }
    Request::from_parts(head, body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn writes_become_dry_runs_and_questions_do_not() {
        let review = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        for (method, sent, disarmed, body) in [
            ("GET", "/a?b=1", "/a?b=1", "{}"),
            ("POST", review, review, "{}"),
            ("POST", "/a/token", "/a/token", "{}"),
            ("PATCH", "/a/token?b=1", "/a/token?dryRun=All&b=1", "{}"),
            ("DELETE", "/a", "/a?dryRun=All&", ""),
        ] {
            let request = Request::builder().method(method).uri(sent);
            let request = disarm(request.body(Body::from(b"{}".to_vec())).unwrap());
            assert_eq!(request.uri(), disarmed);
            assert_eq!(request.into_body().collect_bytes().await.unwrap(), body);
        }
    }
}
