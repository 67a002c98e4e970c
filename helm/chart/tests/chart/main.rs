//! The library's own interface. The command line's tests compare rendering with Helm.
#![cfg(test)]

mod archives;
mod fixture;
mod limits;
mod post_render;
mod stored;
