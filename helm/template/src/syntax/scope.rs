//! Gives each variable of a body a slot, so that none is looked up by name when rendering.

use super::{Variable, narrow};

/// The variables that are visible at the parser's position.
///
/// Go's parser knows more names than its evaluator does: the target of an assignment, a variable
/// within its own declaration, and in an `else` those of the branch before. Such names are
/// *mentioned*. They parse, and refer to an outer variable or fail when run.
pub(super) struct Scope<'s> {
    /// A variable's slot is its position here.
    declared: Vec<&'s [u8]>,
    mentioned: Vec<&'s [u8]>,
    most_declared: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Mark {
    declared: usize,
    mentioned: usize,
}

/// Looking a name up takes time in proportion to this, so it bounds the time that parsing takes.
pub(super) const MAX_VARIABLES: usize = 10_000;

impl<'s> Scope<'s> {
    pub fn new() -> Self {
        Self {
            declared: vec![b"$"],
            mentioned: Vec::new(),
            most_declared: 1,
        }
    }

    pub fn slots(&self) -> u32 {
        narrow(self.most_declared)
    }

    pub fn is_full(&self) -> bool {
        self.declared.len() + self.mentioned.len() >= MAX_VARIABLES
    }

    /// Makes `name` parse from here on.
    pub fn mention(&mut self, name: &'s [u8]) {
        if self.resolve(name, 0).is_none() {
            self.mentioned.push(name);
        }
    }

    /// Declares a variable in the block that began at `block`.
    pub fn declare(&mut self, name: &'s [u8], block: Mark) -> Variable {
        // Nothing can reach a variable again once its own block has redeclared it.
        let earlier = self.declared[block.declared..]
            .iter()
            .rposition(|known| *known == name);
        let slot = earlier.map_or(self.declared.len(), |position| block.declared + position);
        if earlier.is_none() {
            self.declared.push(name);
            self.most_declared = self.most_declared.max(self.declared.len());
        }
        if self.mentioned.len() > block.mentioned && self.mentioned.last() == Some(&name) {
            self.mentioned.pop();
        }
        Variable::Slot(narrow(slot))
    }

    pub fn resolve(&self, name: &[u8], offset: u32) -> Option<Variable> {
        match self.declared.iter().rposition(|known| *known == name) {
            Some(slot) => Some(Variable::Slot(narrow(slot))),
            None => self
                .mentioned
                .contains(&name)
                .then_some(Variable::Undefined(offset)),
        }
    }

    pub fn mark(&self) -> Mark {
        Mark {
            declared: self.declared.len(),
            mentioned: self.mentioned.len(),
        }
    }

    /// Ends the branch that began at `mark`, before its `else`.
    pub fn end_branch(&mut self, mark: Mark) {
        self.mentioned.extend(self.declared.drain(mark.declared..));
    }

    /// Forgets all that came after `mark`.
    pub fn end_block(&mut self, mark: Mark) {
        self.declared.truncate(mark.declared);
        self.mentioned.truncate(mark.mentioned);
    }
}
