//! The actions, as methods of [`Session`](crate::Session).

mod deploy;
mod install;
mod preview;
mod resume;
mod rollback;
mod test;
mod uninstall;
mod unlock;
mod upgrade;

pub use preview::{Change, Preview};
