//! Schemas, values and charts that come over HTTP, from a server on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::{fs, thread};

use crate::scratch::{Scratch, assert_none, fault};

/// Serves the files in `folder`, and returns its URL.
fn serve(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let body = fs::read(folder.join(&request[0].split(' ').nth(1).unwrap()[1..]));
            let status = if body.is_ok() {
                "200 OK"
            } else {
                "404 Not Found"
            };
            write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\n\r\n").unwrap();
            stream.write_all(&body.unwrap_or_default()).unwrap();
        }
    });
    url
}

#[test]
fn remote_references_resolve_as_in_helm() {
    let scratch = Scratch::new([
        (
            "../www/port.json",
            r#"{"$defs": {"port": {"$ref": "more/number.json", "maximum": 9}}}"#,
        ),
        ("../www/more/number.json", r#"{"type": "integer"}"#),
        ("../www/page.json", "<html>"),
    ]);
    let url = serve(scratch.path("../www"));
    let compare = |schema: &str, flags: &str, error| {
        scratch.write("values.schema.json", schema.replace("URL", &url));
        fault(&scratch.case(&format!("t chart {flags}")), error)
    };
    let chained = r#"{"properties": {"port": {"$ref": "URL/port.json#/$defs/port"}}}"#;
    assert_none([
        compare(chained, "--set port=1", None),
        compare(
            chained,
            "--set port=x",
            Some("at '/port': got string, want integer"),
        ),
        compare(chained, "--set port=10", Some("maximum")),
        compare(r#"{"$ref": "URL/absent.json"}"#, "", Some("404")),
        compare(
            r#"{"properties": {"a": {"$ref": "URL/absent.json#/b"}}}"#,
            "",
            Some("404"),
        ),
        compare(r#"{"$ref": "URL/page.json"}"#, "", Some("not valid JSON")),
        compare(
            r#"{"$defs": {"unused": {"$ref": "URL/absent.json"}}}"#,
            "",
            None,
        ),
        compare(
            r#"{"$id": "URL/more/own.json", "properties": {"a": {"$ref": "number.json"}}}"#,
            "--set a=x",
            Some("want integer"),
        ),
        compare(r#"{"$schema": "URL/absent.json"}"#, "", Some("404")),
    ]);
}

#[test]
fn a_reference_never_reads_a_local_file() {
    let scratch = Scratch::new([("../local.json", "true")]);
    let local = scratch.path("../local.json").canonicalize().unwrap();
    for scheme in ["file://", ""] {
        scratch.write(
            "values.schema.json",
            format!(r#"{{"$ref": "{scheme}{}"}}"#, local.display()),
        );
        assert!(scratch.error("t chart").contains("never files"));
    }
}

#[test]
fn values_and_archives_may_be_urls() {
    let scratch = Scratch::new([("../www/values.yaml", "from: afar")]);
    let mut tar = Command::new("tar");
    assert!(
        tar.args(["-czf", "www/chart.tgz", "chart"])
            .current_dir(scratch.path(".."))
            .status()
            .unwrap()
            .success()
    );
    let url = serve(scratch.path("../www"));
    let output = scratch.output(&format!("t {url}/chart.tgz -f {url}/values.yaml"));
    assert!(output.contains(r#"values: {"from":"afar"}"#), "{output}");
}
