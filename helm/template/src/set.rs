//! The templates of a chart, by name.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;

use crate::syntax::{Body, Template};
use crate::value::Str;
use crate::{Error, Frame};

/// Named files and what they `define`. One set can serve many renders, on any threads.
#[derive(Clone, Default)]
pub struct TemplateSet {
    numbers: HashMap<Str, usize>,
    definitions: Vec<Definition>,
}

/// A body that can be run, with the file that holds it.
#[derive(Clone)]
pub(crate) struct Definition {
    pub file: Arc<str>,
    pub template: Template,
    pub body: Body,
}

impl TemplateSet {
    /// An empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file. Its definitions replace earlier ones of the same name, unless they are blank.
    ///
    /// Fails if the file has text of its own and also defines its own name.
    pub fn add(&mut self, name: &str, template: &Template) -> Result<(), Error> {
        let tree = template.tree();
        let own_name = Str::from(name);
        if !tree.root.is_blank
            && tree
                .defines
                .iter()
                .any(|(n, body)| *n == own_name && !body.is_blank)
        {
            let cause = format!("multiple definition of template {name:?}");
            return Err(Error::new(
                cause,
                vec![Frame::locate(name, &tree.source, 0)],
                0,
            ));
        }
        let file = Arc::<str>::from(name);
        for (name, body) in tree.defines.iter().cloned().chain([(own_name, tree.root)]) {
            let definition = Definition {
                file: Arc::clone(&file),
                template: template.clone(),
                body,
            };
            match self.numbers.entry(name) {
                Entry::Occupied(_) if body.is_blank => {}
                Entry::Occupied(number) => self.definitions[*number.get()] = definition,
                Entry::Vacant(number) => {
                    number.insert(self.definitions.len());
                    self.definitions.push(definition);
                }
            }
        }
        Ok(())
    }

    /// The definition of `name`, and its number below [`Self::count`].
    pub(crate) fn find(&self, name: &Str) -> Option<(usize, &Definition)> {
        self.numbers
            .get(name)
            .map(|&number| (number, &self.definitions[number]))
    }

    pub(crate) fn count(&self) -> usize {
        self.definitions.len()
    }
}
