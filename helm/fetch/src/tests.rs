use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use super::*;

/// Answers every request on a loopback port with `respond`. Returns `host:port`.
fn serve(respond: impl Fn(&mut TcpStream) -> io::Result<()> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut request = BufReader::new(&stream).lines().map_while(Result::ok);
            request.find(String::is_empty);
            // The client hangs up on answers that it refuses.
            drop(respond(&mut stream));
        }
    });
    address
}

fn head(stream: &mut TcpStream, status: &str) -> io::Result<()> {
    write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\n\r\n")
}

fn greeter() -> String {
    serve(|stream| head(stream, "200 OK").and_then(|()| stream.write_all(b"hello")))
}

fn refusal(fetcher: &Fetcher, host: &str) -> String {
    fetcher
        .get(&format!("http://{host}/"))
        .unwrap_err()
        .to_string()
}

#[test]
fn a_listed_host_is_reached_and_others_are_not() {
    let (listed, other) = (greeter(), greeter());
    let fetcher = Fetcher::only_hosts(vec![listed.clone()]);
    assert_eq!(fetcher.get(&format!("http://{listed}/")).unwrap(), b"hello");
    let expected = format!("{other} is not among the allowed hosts");
    assert_eq!(refusal(&fetcher, &other), expected);
    assert_eq!(refusal(&fetcher, &format!("{listed}@{other}")), expected);
    assert_eq!(refusal(&Fetcher::only_hosts(Vec::new()), &other), expected);
    let any_port = Fetcher::only_hosts(vec!["127.0.0.1".to_owned()]);
    assert_eq!(any_port.get(&format!("http://{other}/")).unwrap(), b"hello");
}

#[test]
fn a_redirect_must_stay_among_the_listed_hosts() {
    let target = greeter();
    let redirect = format!("302 Found\r\nLocation: http://{target}/");
    let first = serve(move |stream| head(stream, &redirect));
    let message = refusal(&Fetcher::only_hosts(vec![first.clone()]), &first);
    assert!(
        message.contains(&format!("{target} is not among")),
        "{message}"
    );
    let both = Fetcher::only_hosts(vec![first.clone(), target]);
    assert_eq!(both.get(&format!("http://{first}/")).unwrap(), b"hello");
}

#[test]
fn endless_redirects_bodies_and_waits_are_cut_off() {
    let circle = serve(|stream| head(stream, "302 Found\r\nLocation: /"));
    assert!(refusal(&Fetcher::any_host(), &circle).contains("too many redirects"));

    let endless = |chunk: Vec<u8>, pause| {
        serve(move |stream| {
            head(stream, "200 OK")?;
            loop {
                stream.write_all(&chunk)?;
                thread::sleep(pause);
            }
        })
    };
    let flood = endless(vec![b' '; 1 << 20], Duration::ZERO);
    assert!(refusal(&Fetcher::any_host(), &flood).contains("16 MiB"));

    let trickle = endless(vec![b' '], Duration::from_millis(20));
    let impatient = Fetcher {
        timeout: Duration::from_millis(200),
        ..Fetcher::any_host()
    };
    let message = refusal(&impatient, &trickle);
    assert!(message.contains("timed out"), "{message}");
}

#[test]
fn other_statuses_and_schemes_are_errors() {
    let absent = serve(|stream| head(stream, "404 Not Found"));
    assert_eq!(
        refusal(&Fetcher::any_host(), &absent),
        "the server answered 404 Not Found"
    );
    let own_manifest = concat!("file://", env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    assert!(matches!(
        Fetcher::any_host().get(own_manifest),
        Err(Error::NotHttp)
    ));
}
