//! Each file in cases/ holds a list of post-renderers, then the documents to run them on.

use crate::oracle::{difference, ours};
use crate::{items, parse};

macro_rules! cases {
    ($($name:ident),+) => {$(
        #[test]
        fn $name() {
            let case = include_str!(concat!("cases/", stringify!($name), ".yaml"));
            let (stages, stream) = case.split_once("\n---\n").unwrap();
            if let Some(difference) = difference(stream, items(&parse(stages))) {
                panic!("{difference}");
            }
        }
    )+};
}

cases!(
    scalars, structure, metadata, merges, directives, operations, targets, images, renames
);

/// Behind Kustomize these gain blank lines.
#[test]
fn a_folded_scalar_keeps_its_value() {
    let stream = "kind: A\nmetadata: {name: a}\nindented: >-\n  if true; then\n    one\n\n  fi\nkept: >+\n  one\n  two\n\nlast: x";
    for stages in [&[][..], &[serde_json::json!({})]] {
        let object = parse(&ours(stream, stages).unwrap()[0].1);
        assert_eq!(object["indented"], "if true; then\n  one\n\nfi");
        assert_eq!(object["kept"], "one two\n\n");
    }
}
