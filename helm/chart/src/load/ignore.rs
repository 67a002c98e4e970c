//! `.helmignore`. It looks like `.gitignore` and is not: there is no `**`, the first rule that
//! excludes a path decides, and `!rule` excludes all that `rule` does not match.

use crate::LoadError;
use crate::glob::Pattern;

const HIDDEN_TEMPLATES: &str = "templates/.?*";

pub(super) struct Rules(Vec<Rule>);

struct Rule {
    /// None matches nothing.
    pattern: Option<Pattern>,
    negated: bool,
    folders_only: bool,
    /// Otherwise only the last part of a path is matched.
    whole_path: bool,
}

impl Rules {
    pub fn parse(text: &str) -> Result<Self, LoadError> {
        let lines = (1..).zip(text.lines().chain([HIDDEN_TEMPLATES]).map(str::trim));
        let rules = lines.filter(|(_, rule)| !rule.is_empty() && !rule.starts_with('#'));
        let parse = |(line, rule): (usize, &str)| {
            Rule::parse(rule).map_err(|problem| LoadError::Ignore {
                line,
                rule: rule.into(),
                problem,
            })
        };
        rules.map(parse).collect::<Result<_, _>>().map(Self)
    }

    pub fn excludes(&self, path: &str, is_folder: bool) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        self.0.iter().any(|rule| {
            let subject = if rule.whole_path { path } else { name };
            let matches = (is_folder || !rule.folders_only)
                && rule
                    .pattern
                    .as_ref()
                    .is_some_and(|pattern| pattern.matches(subject));
            matches != rule.negated
        })
    }
}

impl Rule {
    fn parse(text: &str) -> Result<Self, &'static str> {
        if text.contains("**") {
            return Err("double-star (**) syntax is not supported");
        }
        let rule = text.strip_prefix('!').unwrap_or(text);
        let path = rule.strip_suffix('/').unwrap_or(rule);
        let pattern = Pattern::shell(path.strip_prefix('/').unwrap_or(path));
        // Helm notices a malformed rule only before its first inner star.
        let head = text
            .trim_start_matches('*')
            .split('*')
            .next()
            .unwrap_or(text);
        if pattern.is_none() && Pattern::shell(head).is_none() {
            return Err("syntax error");
        }
        Ok(Self {
            pattern,
            negated: text.starts_with('!'),
            folders_only: rule.ends_with('/'),
            whole_path: path.contains('/'),
        })
    }
}
