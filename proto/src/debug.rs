//! `Debug` for the messages that hold credentials or values, leaving those out.

use std::fmt::{Debug, Formatter, Result};

use crate::{Desired, EnrolRequest, IssuedAccess, Job, Remote, job::Action};

macro_rules! debug_only {
    ($message:ident: $($field:ident),+) => {
        impl Debug for $message {
            fn fmt(&self, f: &mut Formatter<'_>) -> Result {
                f.debug_struct(stringify!($message))
                    $(.field(stringify!($field), &self.$field))+
                    .finish_non_exhaustive()
            }
        }
    };
}

debug_only!(Job: id, target, action);
debug_only!(Desired: chart_digest, chart_version);
debug_only!(Remote: impersonate);
debug_only!(EnrolRequest: runner, protocol);
debug_only!(IssuedAccess: server);

impl Debug for Action {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(self.name())
    }
}
