//! Each file in cases/ holds a list of post-renderers, then the documents to run them on.

use crate::oracle::difference;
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
