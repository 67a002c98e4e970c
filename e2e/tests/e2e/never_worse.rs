//! Histories with a failure or an edit in the middle, which must end no worse than under
//! helm-controller. `make compare` makes more of them at random.

mod deleting;
pub mod editing;
mod readiness;
mod upgrading;
