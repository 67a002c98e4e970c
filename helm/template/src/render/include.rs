//! The three ways to run another template: `template`, `include` and `tpl`.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use memchr::memmem;

use super::failure::{Failure, Run};
use super::{Activation, Held, Renderer, without_no_value};
use crate::set::Definition;
use crate::syntax::{Pipeline, Template};
use crate::value::{Str, Value};

/// Helm lets a template be included this many times within an include of itself.
const MAX_RECURSION: u16 = 1000;

/// Helm's name for the whole set, under which it also files the text of a running `tpl`.
const SET_NAME: &str = "gotpl";

/// Texts given to `tpl` are mostly few and repeated. This bounds the memory when they are not.
const MAX_CACHED_TEXTS: usize = 1024;

static TPL_FILE: LazyLock<Arc<str>> = LazyLock::new(|| "<tpl>".into());

/// A definition, with its number if it is one of the set's.
type Found<'a> = (Option<usize>, Cow<'a, Definition>);

pub(super) fn no_such_template(name: &Str) -> String {
    format!("template: no template {name:?} associated with template {SET_NAME:?}")
}

impl<'a> Renderer<'a> {
    #[inline]
    fn find(&mut self, name: &Str) -> Result<Option<Found<'a>>, String> {
        self.context.budget.spend_items(self.overlay.len())?;
        Ok(
            match self.overlay.iter().rfind(|(defined, _)| defined == name) {
                Some((_, definition)) => Some((None, Cow::Owned(definition.clone()))),
                None => self
                    .set
                    .find(name)
                    .map(|(number, definition)| (Some(number), Cow::Borrowed(definition))),
            },
        )
    }

    pub(super) fn template(
        &mut self,
        at: &Activation<'_>,
        name: &Str,
        data: Option<&Pipeline>,
        offset: u32,
        dot: &Held,
    ) -> Run<()> {
        let Some((_, definition)) = self.find(name).map_err(|cause| at.fail(offset, cause))? else {
            return Err(at.fail(offset, format!("template {name:?} not defined")));
        };
        let data = data.map_or(Ok(Value::Nil), |pipeline| self.pipeline(at, pipeline, dot))?;
        self.nested(
            at,
            || offset,
            |this| {
                this.run(&definition, data)
                    .map_err(|inner| at.pass_on(offset, inner))
            },
        )
    }

    pub(super) fn include(
        &mut self,
        at: &Activation<'_>,
        name: &Str,
        data: Value,
        offset: u32,
    ) -> Run<Value> {
        let fail = |cause| at.fail(offset, format!("error calling include: {cause}"));
        let (number, definition) = self
            .find(name)
            .map_err(fail)?
            .ok_or_else(|| fail(no_such_template(name)))?;
        if let Some(number) = number {
            if self.includes[number] > MAX_RECURSION {
                return Err(fail(format!(
                    "rendering template has a nested reference name: {name}: unable to execute template"
                )));
            }
            self.includes[number] += 1;
        }
        let text = self.nested(
            at,
            || offset,
            |this| {
                this.capture(&definition, data, |text| Value::from(text))
                    .map_err(|inner| at.pass_on(offset, inner))
            },
        );
        if let Some(number) = number {
            self.includes[number] -= 1;
        }
        text
    }

    pub(super) fn tpl(
        &mut self,
        at: &Activation<'_>,
        text: Str,
        data: Value,
        offset: u32,
    ) -> Run<Value> {
        if memmem::find(&text, b"{{").is_none() {
            return Ok(without_no_value(&text).map_or(Value::String(text), Value::from));
        }
        let template = self.parse_tpl(at, text, offset)?;
        let tree = template.tree();
        let define = |body| Definition {
            file: Arc::clone(&TPL_FILE),
            template: template.clone(),
            body,
        };
        let outer = self.overlay.len();
        for (name, body) in tree
            .defines
            .iter()
            .cloned()
            .chain([(SET_NAME.into(), tree.root)])
        {
            if !body.is_blank || matches!(self.find(&name), Ok(None)) {
                self.overlay.push((name, define(body)));
            }
        }
        let cleaned = |text: &[u8]| without_no_value(text).map_or_else(|| text.into(), Value::from);
        let text = self.nested(
            at,
            || offset,
            |this| {
                this.capture(&define(tree.root), data, cleaned)
                    .map_err(|inner| at.pass_on(offset, inner))
            },
        );
        self.overlay.truncate(outer);
        text
    }

    fn parse_tpl(&mut self, at: &Activation<'_>, text: Str, offset: u32) -> Run<Template> {
        if let Some(template) = self.tpl_cache.get(&text) {
            return Ok(template.clone());
        }
        self.context
            .budget
            .spend(text.len() / 2)
            .map_err(|cause| at.fail(offset, cause))?;
        let source = Arc::from(&*text);
        let template = Template::parse_source(&source).map_err(|error| {
            let cause = format!("cannot parse template: {}", error.cause);
            at.pass_on(
                offset,
                Failure::new(Arc::clone(&TPL_FILE), source, error.offset, cause),
            )
        })?;
        if self.tpl_cache.len() == MAX_CACHED_TEXTS {
            self.tpl_cache.clear();
        }
        self.tpl_cache.insert(text, template.clone());
        Ok(template)
    }
}
