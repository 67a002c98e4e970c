//! What an API server's error means. It answers 500 for its own faults and for some requests'
//! faults alike, so there only its words tell them apart.

/// The server's words when its storage, or the way to it, has failed.
const STORAGE_FAULTS: [&str; 6] = [
    "etcdserver: ",
    "rpc error: ",
    "could not be completed at this time",
    "resource quota evaluation timed out",
    "context deadline exceeded",
    "context canceled",
];

/// Whether the control plane failed, rather than the request, which may have taken effect all the
/// same. `code` is 0 if there was no answer, and `message` is empty if the answer was no Status.
pub fn is_outage(code: u16, message: &str) -> bool {
    // A webhook may be the chart's own, and chooses the code of its denial.
    if message.contains("webhook ") || is_too_large(code, message) {
        return false;
    }
    match code {
        0 | 408 | 429 | 502..=504 => true,
        500 => message.is_empty() || STORAGE_FAULTS.iter().any(|sign| message.contains(sign)),
        _ => false,
    }
}

/// Whether the request would make an object that is too large to store.
pub fn is_too_large(code: u16, message: &str) -> bool {
    let signs = ["request is too large", "message larger than max"];
    code == 413 || (code == 500 && signs.iter().any(|sign| message.contains(sign)))
}

/// Whether the object, or its kind, does not exist.
pub fn is_not_found(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 404)
}

/// An API error in the server's words, without the client's wrapping.
pub fn explain(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => causes(other),
    }
}

/// An error followed by those of its causes that it does not already quote.
pub fn causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in
        std::iter::successors(error.source(), |error| error.source()).map(ToString::to_string)
    {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_is_told_from_a_fault_of_the_request() {
        for (code, message, outage) in [
            (0, "connection refused", true),
            (429, "Too many requests, please try again later.", true),
            (502, "", true),
            (500, "", true),
            (503, "apiserver is shutting down", true),
            (504, "Timeout: request did not complete", true),
            (500, "etcdserver: leader changed", true),
            (500, "rpc error: code = Unavailable", true),
            (500, "etcdserver: request is too large", false),
            (500, "rpc error: send message larger than max", false),
            (500, "failed to create typed patch object", false),
            (
                500,
                "calling webhook \"a\": context deadline exceeded",
                false,
            ),
            (503, "admission webhook \"a\" denied the request", false),
            (
                500,
                "conversion webhook for a failed: context deadline exceeded",
                false,
            ),
            (422, "invalid", false),
        ] {
            assert_eq!(is_outage(code, message), outage, "{code} {message}");
        }
    }
}
