//! Only runners with a certificate from the manager's CA get work.

use pinnace_e2e::{Case, Tool, eventually, kind};
use serde_json::json;

use crate::fixtures::{assert_contains, installed};

/// A gRPC frame that holds a runner's `Hello`.
const HELLO: [u8; 7] = [0, 0, 0, 0, 2, 0x0a, 0];

#[test]
fn a_client_without_our_certificate_gets_no_job() {
    let case = Case::installed("strangers");
    installed(&case, json!({}));
    let service = case
        .cluster()
        .api(kind::SERVICE, "flux-system")
        .get("pinnace");
    let address = service.text("/spec/clusterIP");
    let url = format!("https://{address}:9443/pinnace.runner.v1.Dispatch/Attach");
    let dir = tempfile::tempdir().unwrap();
    let [hello, key, certificate] =
        ["hello", "key", "certificate"].map(|name| dir.path().join(name).display().to_string());
    std::fs::write(&hello, HELLO).unwrap();
    let attach = |identity: &[&str]| {
        let flags = "--silent --show-error --include --insecure --http2 --noproxy * --max-time 30 \
            --header content-type:application/grpc --data-binary";
        let (flags, body): (Vec<_>, _) = (flags.split(' ').collect(), format!("@{hello}"));
        Tool::new("curl").try_run(&[&flags, &[&body, &*url][..], identity].concat())
    };

    // Without a certificate the service does not exist: gRPC's "unimplemented".
    // The answer may overtake the upload, which curl can report as a failure.
    let answer = eventually("an answer", || {
        let (Ok(output) | Err(output)) = attach(&[]);
        output.contains("grpc-status").then_some(output)
    });
    assert_contains(&answer, &["grpc-status: 12"]);

    let request = "req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
        -subj /CN=runner -addext extendedKeyUsage=clientAuth";
    let mut request: Vec<_> = request.split(' ').collect();
    request.extend(["-keyout", &key, "-out", &certificate]);
    Tool::new("openssl").run(&request);
    let refusal = attach(&["--cert", &certificate, "--key", &key]).unwrap_err();
    assert!(!refusal.contains("grpc-status"), "{refusal}");
}
