//! Rebuilds a tenant's kubeconfig from the parts that are safe to act on.

use base64::{Engine, prelude::BASE64_STANDARD};
use pinnace_format::yaml;
use serde_json::{Map, Value, json};

use crate::process::options::Options;

const SERVER: [&str; 5] = [
    "server",
    "certificate-authority-data",
    "tls-server-name",
    "proxy-url",
    "disable-compression",
];
const CREDENTIALS: [&str; 5] = [
    "token",
    "client-key-data",
    "password",
    "client-certificate-data",
    "username",
];
/// The leading entries of [`CREDENTIALS`].
const SECRET: usize = 3;

/// A kubeconfig with one context and only inline credentials.
#[derive(Debug)]
pub struct Kubeconfig {
    pub text: String,
    pub secrets: Vec<String>,
}

impl Kubeconfig {
    fn new(cluster: &Map<String, Value>, user: &Map<String, Value>) -> Self {
        let text = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "remote",
            "contexts": [{"name": "remote", "context": {"cluster": "remote", "user": "remote"}}],
            "clusters": [{"name": "remote", "cluster": cluster}],
            "users": [{"name": "remote", "user": user}],
        });
        let secrets = CREDENTIALS[..SECRET]
            .iter()
            .filter_map(|field| Some(user.get(*field)?.as_str()?.to_owned()));
        Self {
            text: text.to_string(),
            secrets: secrets.collect(),
        }
    }
}

pub fn with_token(server: &str, ca: &str, token: &str) -> Kubeconfig {
    let cluster =
        json!({"server": server, "certificate-authority-data": BASE64_STANDARD.encode(ca)});
    Kubeconfig::new(
        &pick(&cluster, &SERVER),
        &pick(&json!({"token": token}), &CREDENTIALS),
    )
}

fn pick(from: &Value, fields: &[&str]) -> Map<String, Value> {
    let set = |field: &&&str| !from[**field].is_null() && from[**field] != "";
    fields
        .iter()
        .filter(set)
        .map(|field| ((*field).to_owned(), from[*field].clone()))
        .collect()
}

/// Keeps the current context's server and inline credentials. Errors never quote the file.
pub fn restrict(file: &[u8], options: &Options) -> Result<Kubeconfig, String> {
    let config = yaml::to_value(file, yaml::Numbers::Exact).map_err(|_| "it is not valid YAML")?;
    let named = |list: &str, name: &Value, body: &str| {
        let entry = config[list]
            .as_array()
            .into_iter()
            .flatten()
            .find(|entry| entry["name"] == *name);
        entry.map_or(&Value::Null, |entry| &entry[body])
    };
    let context = named("contexts", &config["current-context"], "context");
    let (cluster, user) = (
        named("clusters", &context["cluster"], "cluster"),
        named("users", &context["user"], "user"),
    );

    let (mut server, mut credentials) = (pick(cluster, &SERVER), pick(user, &CREDENTIALS));
    if !server.contains_key("server") {
        return Err("its current-context names no server".to_owned());
    }
    if options.insecure_kubeconfig_tls {
        server.extend(pick(cluster, &["insecure-skip-tls-verify"]));
    }
    if options.insecure_kubeconfig_exec {
        credentials.extend(pick(user, &["exec"]));
    }
    // What is dropped only matters when nothing inline stands in for it.
    let mut dropped = Map::new();
    if !server.contains_key("certificate-authority-data") {
        dropped.extend(pick(cluster, &["certificate-authority"]));
    }
    if !CREDENTIALS[..SECRET]
        .iter()
        .chain(&["exec"])
        .any(|field| credentials.contains_key(*field))
    {
        dropped.extend(pick(
            user,
            &[
                "exec",
                "auth-provider",
                "tokenFile",
                "client-key",
                "client-certificate",
            ],
        ));
    }
    match dropped.keys().next().map(String::as_str) {
        None => Ok(Kubeconfig::new(&server, &credentials)),
        Some("exec") => Err("'exec' is not allowed; use inline credentials, or an administrator can set --insecure-kubeconfig-exec".to_owned()),
        Some(field) => Err(format!("'{field}' is not allowed: file paths and auth providers are never used, so give the data inline")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn restricted(cluster: &str, user: &str, flags: &[&str]) -> Result<Value, String> {
        let file = format!(
            "current-context: c\ncontexts: [{{name: c, context: {{cluster: k, user: u}}}}]\n\
             clusters: [{{name: k, cluster: {{server: 'https://k.example', {cluster}}}}}]\n\
             users: [{{name: other, user: {{token: unused}}}}, {{name: u, user: {{{user}}}}}]"
        );
        let kept: Value =
            serde_json::from_str(&restrict(file.as_bytes(), &Options::for_test(flags))?.text)
                .unwrap();
        Ok(json!([
            kept["clusters"][0]["cluster"],
            kept["users"][0]["user"]
        ]))
    }

    #[test]
    fn only_the_server_and_inline_credentials_survive() {
        let kept = restricted(
            "insecure-skip-tls-verify: true",
            "token: t, tokenFile: /f, as: admin, exec: {command: sh}",
            &[],
        );
        assert_eq!(
            kept,
            Ok(json!([{"server": "https://k.example"}, {"token": "t"}]))
        );
    }

    #[test]
    fn a_file_or_program_that_would_be_needed_is_named() {
        for (cluster, user, named) in [
            ("", "exec: {command: sh}", "--insecure-kubeconfig-exec"),
            ("", "tokenFile: /f", "'tokenFile'"),
            (
                "certificate-authority: /f",
                "token: t",
                "'certificate-authority'",
            ),
        ] {
            let error = restricted(cluster, user, &[]).unwrap_err();
            assert!(error.contains(named), "{error}");
        }
    }

    #[test]
    fn the_insecure_flags_let_their_fields_through() {
        let flags = ["--insecure-kubeconfig-exec", "--insecure-kubeconfig-tls"];
        let kept = restricted(
            "insecure-skip-tls-verify: true",
            "exec: {command: sh}",
            &flags,
        )
        .unwrap();
        assert_eq!(
            (
                &kept[0]["insecure-skip-tls-verify"],
                &kept[1]["exec"]["command"]
            ),
            (&json!(true), &json!("sh"))
        );
    }
}
