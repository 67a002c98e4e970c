//! Mistakes that show without evaluating.

use std::collections::BTreeSet;

use cel::common::ast::{EntryExpr, Expr, IdedEntryExpr, LiteralValue, operators};
use cel::{Env, IdedExpr};

/// What the extensions' qualified function and type names start with.
const NAMESPACES: [&str; 5] = ["base64", "google", "optional", "sets", "strings"];
const NEVER_BOOL: [&str; 9] = [
    operators::ADD,
    operators::SUBSTRACT,
    operators::MULTIPLY,
    operators::DIVIDE,
    operators::MODULO,
    operators::NEGATE,
    "size",
    "int",
    "string",
];

/// Refuses unknown variables and functions, and a result that is certainly not a bool.
pub(crate) fn condition(
    tree: &mut IdedExpr,
    variables: &[&str],
    environment: &Env,
) -> Result<(), String> {
    for name in free_names(tree) {
        let known = variables.contains(&&*name)
            || NAMESPACES.contains(&&*name)
            || environment.types().find_type(&name).is_some();
        if !known {
            let variables = variables.join(", ");
            return Err(format!(
                "undeclared reference to '{name}'; the variables are {variables}"
            ));
        }
    }
    functions_exist(tree, environment)?;
    let may_be_bool = match &tree.expr {
        Expr::Literal(literal) => matches!(literal, LiteralValue::Boolean(_)),
        Expr::Call(call) => !NEVER_BOOL.contains(&&*call.func_name),
        Expr::Select(_) | Expr::Comprehension(_) | Expr::Ident(_) => true,
        Expr::List(_) | Expr::Map(_) | Expr::Struct(_) | Expr::Unspecified => false,
    };
    if may_be_bool {
        Ok(())
    } else {
        Err("its result is not a bool".to_owned())
    }
}

fn functions_exist(tree: &mut IdedExpr, environment: &Env) -> Result<(), String> {
    if let Expr::Call(call) = &tree.expr {
        let name = &call.func_name;
        let qualified = match call.target.as_ref().map(|target| &target.expr) {
            Some(Expr::Ident(namespace)) => environment.function(&format!("{namespace}.{name}")),
            _ => None,
        };
        let is_operator = !name.starts_with(|first: char| first.is_ascii_alphabetic());
        if !is_operator && qualified.or(environment.function(name)).is_none() {
            return Err(format!("undeclared reference to the function '{name}'"));
        }
    }
    let mut children = children(tree).into_iter();
    children.try_for_each(|child| functions_exist(child, environment))
}

/// The names that an expression uses and does not bind.
pub(crate) fn free_names(tree: &mut IdedExpr) -> BTreeSet<String> {
    match &mut tree.expr {
        Expr::Ident(name) => BTreeSet::from([name.trim_start_matches('.').to_owned()]),
        Expr::Comprehension(fold) => {
            let body = [&mut fold.loop_cond, &mut fold.loop_step, &mut fold.result];
            let mut names: BTreeSet<_> = body.into_iter().flat_map(free_names).collect();
            names.remove(&fold.iter_var);
            names.remove(&fold.accu_var);
            names.extend(free_names(&mut fold.iter_range));
            names.extend(free_names(&mut fold.accu_init));
            names
        }
        _ => children(tree).into_iter().flat_map(free_names).collect(),
    }
}

pub(crate) fn children(tree: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    fn parts(entry: &mut IdedEntryExpr) -> Vec<&mut IdedExpr> {
        match &mut entry.expr {
            EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
            EntryExpr::StructField(field) => vec![&mut field.value],
        }
    }
    match &mut tree.expr {
        Expr::Call(call) => call
            .target
            .as_deref_mut()
            .into_iter()
            .chain(&mut call.args)
            .collect(),
        Expr::Comprehension(fold) => vec![
            &mut fold.iter_range,
            &mut fold.accu_init,
            &mut fold.loop_cond,
            &mut fold.loop_step,
            &mut fold.result,
        ],
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => map.entries.iter_mut().flat_map(parts).collect(),
        Expr::Struct(message) => message.entries.iter_mut().flat_map(parts).collect(),
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Vec::new(),
    }
}
