//! Walks a document as go-yaml would expand it, to find what is wrong beyond syntax.

use super::document::{Items, Node, Syntax};
use super::error::{Error, Stage};
use super::go_syntax::GoSyntax;
use super::parser::too_deep;
use crate::MAX_DEPTH;

/// go-yaml counts only nodes, which lets many aliases of one long string fill memory.
const MAX_ALIASED_BYTES: usize = 64 << 20;

/// go-yaml's limit is for each document. This one holds for a whole stream,
/// and is above what go-yaml allows any document of under 40 million nodes.
const MAX_ALIASED_NODES: u32 = 4_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rules {
    GoYaml,
    LimitsOnly,
}

pub(super) fn audit<'d>(
    roots: impl IntoIterator<Item = Node<'d>>,
    rules: Rules,
) -> Result<(), Error> {
    let mut audit = Audit {
        rules,
        nodes: 0,
        aliased: 0,
        all_aliased: 0,
        aliased_bytes: 0,
    };
    for root in roots.into_iter().filter(|root| root.may_be_irregular()) {
        // go-yaml counts the document as a node.
        (audit.nodes, audit.aliased) = (1, 0);
        audit.node(
            root,
            Within {
                depth: 0,
                alias: false,
            },
        )?;
    }
    Ok(())
}

struct Audit {
    rules: Rules,
    nodes: u32,
    aliased: u32,
    all_aliased: u32,
    aliased_bytes: usize,
}

#[derive(Clone, Copy)]
struct Within {
    depth: usize,
    alias: bool,
}

impl Audit {
    fn node(&mut self, node: Node<'_>, within: Within) -> Result<(), Error> {
        self.count(node, within)?;
        let inside = Within {
            depth: within.depth + 1,
            ..within
        };
        match node.syntax() {
            Syntax::Scalar(_) if self.rules == Rules::GoYaml && node.tag().is_some() => {
                node.scalar().map(drop)
            }
            Syntax::Scalar(_) => Ok(()),
            Syntax::Alias(target) if target.contains(node) => Err(contains_itself(node)),
            Syntax::Alias(target) => self.node(
                target,
                Within {
                    alias: true,
                    ..within
                },
            ),
            _ if within.depth == MAX_DEPTH => Err(too_deep(node.position())),
            Syntax::Map(children) if self.rules == Rules::GoYaml => self.entries(children, inside),
            Syntax::List(children) | Syntax::Map(children) => {
                for child in children {
                    self.node(child, inside)?;
                }
                Ok(())
            }
        }
    }

    fn entries(&mut self, children: Items<'_>, within: Within) -> Result<(), Error> {
        for (key, value) in children.pairs() {
            if key.is_merge_key() {
                for map in value.merged_maps()? {
                    self.node(map, within)?;
                }
                continue;
            }
            self.node(key, within)?;
            if key.text().is_none() {
                return Err(invalid_key(key));
            }
            self.node(value, within)?;
        }
        Ok(())
    }

    fn count(&mut self, node: Node<'_>, within: Within) -> Result<(), Error> {
        self.nodes = self.nodes.saturating_add(1);
        if within.alias {
            self.aliased += 1;
            self.all_aliased += 1;
            if let Syntax::Scalar(text) = node.syntax() {
                self.aliased_bytes += text.len();
            }
        }
        if self.aliased_bytes > MAX_ALIASED_BYTES {
            let problem = format!(
                "aliases expand to more than {} MiB",
                MAX_ALIASED_BYTES >> 20
            );
            return Err(node.error(Stage::Yaml(0), problem));
        }
        if self.all_aliased > MAX_ALIASED_NODES || self.mostly_aliased() {
            return Err(node.error(Stage::Yaml(0), "document contains excessive aliasing"));
        }
        Ok(())
    }

    /// go-yaml lets aliases supply 99% of a small document, falling to 10% of a large one.
    fn mostly_aliased(&self) -> bool {
        self.aliased > 100 && self.nodes > 1000 && {
            let nodes = f64::from(self.nodes);
            let largeness = ((nodes - 400_000.0) / 3_600_000.0).clamp(0.0, 1.0);
            f64::from(self.aliased) / nodes > 0.99 - 0.89 * largeness
        }
    }
}

#[cold]
fn contains_itself(alias: Node<'_>) -> Error {
    let name = alias.target().anchor().unwrap_or_default();
    alias.error(
        Stage::Yaml(0),
        format!("anchor '{name}' value contains itself"),
    )
}

#[cold]
fn invalid_key(key: Node<'_>) -> Error {
    key.error(
        Stage::Yaml(0),
        format!("invalid map key: {}", GoSyntax(key)),
    )
}
