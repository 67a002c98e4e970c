//! Archives that are odd, broken or hostile.

use pinnace_chart::{Chart, LoadError};
use tar::EntryType;

use crate::fixture::{archive, assert_refused, chart_file, entry, gzip, render};

fn with_entry(name: &str, kind: EntryType, data: &[u8]) -> Result<Chart, LoadError> {
    let template = "files: {{ toJson .Files }}";
    let base = archive(&[
        ("Chart.yaml", &*chart_file("c", "")),
        ("templates/a.yaml", template),
    ]);
    Chart::from_archive(&[base, gzip(&entry(name, kind, data))].concat())
}

#[test]
fn no_entry_leaves_the_chart() {
    for name in [
        "top/../a",
        "top/b/../../a",
        "top//a",
        r"top\..\a",
        r"top\c:/a",
        "a",
        "top/.",
        "Chart.yaml/a",
    ] {
        assert_refused(
            with_entry(name, EntryType::Regular, b"x"),
            "outside the chart's folder",
        );
    }
}

#[test]
fn names_are_tidied_and_links_are_empty_files() {
    for (name, kind, data, files) in [
        ("top/./b/../a", EntryType::Regular, "x", r#"{"a":"eA=="}"#),
        (r"top\b\a", EntryType::Regular, "x", r#"{"b/a":"eA=="}"#),
        ("top/link", EntryType::Symlink, "", r#"{"link":""}"#),
        ("top/folder/", EntryType::Directory, "", "{}"),
        (
            "pax_global_header",
            EntryType::XGlobalHeader,
            "13 comment=x\n",
            "{}",
        ),
    ] {
        let rendered = render(&with_entry(name, kind, data.as_bytes()).unwrap(), "").unwrap();
        assert_eq!(rendered.documents[0].text, format!("files: {files}"));
    }
}

#[test]
fn broken_archives_are_errors() {
    assert_refused(Chart::from_archive(b""), "not a gzipped chart archive");
    assert_refused(Chart::from_archive(&gzip(b"")), "Chart.yaml is missing");
    assert_refused(Chart::from_archive(&gzip(&[b'x'; 600])), "cannot unpack");
    let whole = entry(
        "top/Chart.yaml",
        EntryType::Regular,
        chart_file("c", "").as_bytes(),
    );
    assert_refused(Chart::from_archive(&gzip(&whole[..520])), "cannot unpack");
    assert_refused(
        with_entry("top/charts/sub.tgz", EntryType::Regular, b"text"),
        "charts/sub.tgz is not",
    );
}

#[test]
fn sizes_are_limited_however_the_archive_hides_them() {
    let zeros = vec![0; 5 << 20];
    assert!(with_entry("top/big", EntryType::Regular, &zeros).is_ok());
    assert_refused(
        with_entry("top/big", EntryType::Regular, &[&zeros[..], b"x"].concat()),
        "5 MiB for one file",
    );

    let head = archive(&[("Chart.yaml", chart_file("c", ""))]);
    let file = gzip(&entry("top/big", EntryType::Regular, &zeros));
    assert_refused(
        Chart::from_archive(&[head.clone(), file.repeat(21)].concat()),
        "100 MiB",
    );

    let inner = [head.clone(), file.repeat(19)].concat();
    let subcharts =
        archive(&["charts/a.tgz", "charts/b.tgz", "charts/c.tgz"].map(|name| (name, &inner)));
    assert_refused(
        Chart::from_archive(&[head.clone(), subcharts].concat()),
        "256 MiB",
    );

    let skipped = gzip(&entry("pax", EntryType::XGlobalHeader, &zeros));
    assert_refused(
        Chart::from_archive(&[head, skipped.repeat(60)].concat()),
        "256 MiB",
    );
}

#[test]
fn archives_nest_only_so_deep() {
    let metadata = chart_file("c", "").into_bytes();
    let wrap = |inner: Vec<u8>, _| archive(&[("Chart.yaml", &metadata), ("charts/c.tgz", &inner)]);
    let nested = |levels| (0..levels).fold(archive(&[("Chart.yaml", &metadata)]), wrap);
    assert!(render(&Chart::from_archive(&nested(32)).unwrap(), "").is_ok());
    assert_refused(Chart::from_archive(&nested(33)), "32 levels");
}
