//! Go's text/template with Sprig's and Helm's functions, giving the same bytes as Helm 4.2.
//!
//! [`Template::parse`] reads a file, a [`TemplateSet`] names the files of a chart, and a
//! [`Renderer`] runs them on [`Value`]s. Parsed templates and sets can be kept and shared between
//! threads. The cluster and DNS are reached only through the caller's [`Host`].
//!
//! Charts are not trusted: every render stays within its [`Limits`], and no input panics or
//! overflows the stack.

mod error;
mod functions;
mod go;
mod host;
mod limits;
mod render;
mod set;
mod syntax;
mod value;

pub use error::{Error, Frame};
pub use functions::function_names;
pub use go::regex::translate_regex;
pub use host::{Host, Offline};
pub use limits::Limits;
pub use render::Renderer;
pub use set::TemplateSet;
pub use syntax::Template;
pub use value::{List, ListKind, Map, MapKind, Object, Param, Str, Value};
