//! Parses what is inside an action: declarations, commands and their operands.

use super::lexer::{Kind, Token};
use super::parser::{Parser, settle};
use super::scope::MAX_VARIABLES;
use super::{Operand, Parsed, Pipeline, Span, Term, Variable, literal, refuse, store};
use crate::functions;
use crate::value::Str;

impl Parser<'_> {
    /// Reads a pipeline up to `end`, which is consumed if it closes the action. `context` names the
    /// pipeline in errors.
    pub(super) fn pipeline(&mut self, context: &str, end: Kind) -> Parsed<Pipeline> {
        if self.token.kind == Kind::Variable {
            match self.kind_after_token()? {
                Kind::Comma => {
                    return refuse(
                        self.token.text.start,
                        format!("too many declarations in {context}"),
                    );
                }
                sign @ (Kind::Assign | Kind::Declare) => {
                    let name = self.target_name()?;
                    let commands = self.commands(context, end)?;
                    return Ok(Pipeline {
                        commands,
                        target: self.bind(name, sign),
                    });
                }
                _ => {}
            }
        }
        Ok(Pipeline {
            commands: self.commands(context, end)?,
            target: None,
        })
    }

    /// Reads a pipeline into the tree's groups.
    pub(super) fn group(&mut self, context: &str, end: Kind) -> Parsed<u32> {
        let pipeline = self.pipeline(context, end)?;
        Ok(store(&mut self.tree.groups, pipeline))
    }

    /// Reads the pipeline of a `range`, and the variable for its index if there are two.
    pub(super) fn range_pipeline(&mut self) -> Parsed<(Pipeline, Option<Variable>)> {
        if self.token.kind != Kind::Variable || self.kind_after_token()? != Kind::Comma {
            return Ok((self.pipeline("range", Kind::Close)?, None));
        }
        let first = self.target_name()?;
        if !matches!(self.token.kind, Kind::Variable | Kind::Close) {
            return refuse(self.token.text.start, "range can only initialize variables");
        }
        let sign = self.kind_after_token()?;
        let second = matches!(sign, Kind::Assign | Kind::Declare)
            .then(|| self.target_name())
            .transpose()?;
        if sign == Kind::Comma {
            return refuse(self.token.text.start, "too many declarations in range");
        }
        let commands = self.commands("range", Kind::Close)?;
        let first = self.bind(first, sign);
        Ok(match second {
            Some(second) => (
                Pipeline {
                    commands,
                    target: self.bind(second, sign),
                },
                first,
            ),
            // Go reads `range $a, $b` as `range $a := $b`.
            None => (
                Pipeline {
                    commands,
                    target: first,
                },
                None,
            ),
        })
    }

    fn kind_after_token(&self) -> Parsed<Kind> {
        Ok(self.lexer.clone().next_token()?.kind)
    }

    /// Consumes a variable that is being set, and the sign after it.
    fn target_name(&mut self) -> Parsed<Token> {
        let name = self.advance()?;
        self.advance()?;
        if self.scope.is_full() {
            return refuse(
                name.text.start,
                format!("more variables are in scope than the limit of {MAX_VARIABLES}"),
            );
        }
        self.scope.mention(self.text(name));
        Ok(name)
    }

    fn bind(&mut self, name: Token, sign: Kind) -> Option<Variable> {
        match sign {
            Kind::Assign => self.scope.resolve(self.text(name), name.text.start),
            _ => Some(self.scope.declare(self.text(name), self.block)),
        }
    }

    fn commands(&mut self, context: &str, end: Kind) -> Parsed<Span> {
        let start = self.commands.len();
        while self.token.kind != end {
            if !starts_operand(self.token.kind) {
                return self.unexpected(context);
            }
            let command = self.command()?;
            let stage = self.commands.len() - start + 1;
            if stage > 1 && is_constant(&self.tree.operands[command.start as usize]) {
                let offset = self.tree.operands[command.start as usize].text.start;
                return refuse(
                    offset,
                    format!("non executable command in pipeline stage {stage}"),
                );
            }
            self.commands.push(command);
        }
        if self.commands.len() == start {
            return refuse(
                self.token.text.start,
                format!("missing value for {context}"),
            );
        }
        if end == Kind::Close {
            self.advance()?;
        }
        Ok(settle(&mut self.commands, start, &mut self.tree.commands))
    }

    /// Reads operands up to the end of the pipeline, or up to and including a `|`.
    fn command(&mut self) -> Parsed<Span> {
        let start = self.operands.len();
        loop {
            let operand = self.operand()?;
            self.operands.push(operand);
            match self.token.kind {
                Kind::Close | Kind::RightParen => break,
                Kind::Pipe => {
                    self.advance()?;
                    break;
                }
                kind if starts_operand(kind) && self.token.follows_space => {}
                _ => return self.unexpected("operand"),
            }
        }
        Ok(settle(&mut self.operands, start, &mut self.tree.operands))
    }

    fn operand(&mut self) -> Parsed<Operand> {
        let first = self.advance()?;
        let term = self.term(first)?;
        let mut last = if first.kind == Kind::LeftParen {
            self.advance()?
        } else {
            first
        };
        let first_field = self.tree.fields.len();
        if first.kind == Kind::Field {
            self.field(first);
        }
        while self.token.kind == Kind::Field && !self.token.follows_space {
            if !matches!(
                first.kind,
                Kind::Field | Kind::Variable | Kind::Identifier | Kind::LeftParen
            ) {
                let cause = format!("unexpected . after term {:?}", Str::from(self.text(first)));
                return refuse(self.token.text.start, cause);
            }
            last = self.advance()?;
            self.field(last);
        }
        let fields = Span::new(first_field, self.tree.fields.len());
        Ok(Operand {
            term,
            fields,
            text: Span {
                start: first.text.start,
                end: last.text.end,
            },
        })
    }

    fn field(&mut self, token: Token) {
        let name = self.intern(&self.text(token)[1..]);
        self.tree.fields.push(name);
    }

    /// The term that begins with `token`. A group's closing parenthesis is left unread.
    #[inline]
    fn term(&mut self, token: Token) -> Parsed<Term> {
        let (text, offset) = (self.text(token), token.text.start);
        let term = match token.kind {
            Kind::Identifier => functions::find(text)
                .map(Term::Function)
                .ok_or_else(|| format!("function {:?} not defined", Str::from(text))),
            Kind::Variable => self
                .scope
                .resolve(text, offset)
                .map(Term::Variable)
                .ok_or_else(|| format!("undefined variable {:?}", Str::from(text))),
            Kind::LeftParen => {
                let group =
                    self.nested(|parser| parser.group("parenthesized pipeline", Kind::RightParen));
                return group.map(Term::Group);
            }
            Kind::String => {
                return self
                    .string(token)
                    .map(|string| Term::String(self.intern(&string)));
            }
            Kind::Char => literal::character(text)
                .map(|number| Term::Number(store(&mut self.tree.numbers, number))),
            Kind::Number => literal::number(text)
                .map(|number| Term::Number(store(&mut self.tree.numbers, number))),
            Kind::Bool => Ok(Term::Bool(text == b"true")),
            Kind::Nil => Ok(Term::Nil),
            _ => Ok(Term::Dot),
        };
        term.or_else(|cause| refuse(offset, cause))
    }
}

fn starts_operand(kind: Kind) -> bool {
    use Kind::{Bool, Char, Dot, Field, Identifier, LeftParen, Nil, Number, String, Variable};
    matches!(
        kind,
        Bool | Char | Dot | Field | Identifier | LeftParen | Nil | Number | String | Variable
    )
}

/// Whether nothing could be piped into `operand`, whatever the data.
fn is_constant(operand: &Operand) -> bool {
    operand.fields.is_empty()
        && !matches!(
            operand.term,
            Term::Variable(_) | Term::Function(_) | Term::Group(_)
        )
}
