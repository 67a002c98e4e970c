//! A release as a row, and in detail.

use super::{Entry, State};
use crate::output::{Cell, count};
use crate::{Palette, Tone, printable};

fn tone(state: State) -> Tone {
    match state {
        State::Ready => Tone::Good,
        State::Failed | State::Stalled => Tone::Bad,
        State::Suspended | State::Gone => Tone::Faint,
        State::Pending
        | State::Queued
        | State::Running
        | State::Waiting
        | State::Held
        | State::Deleting => Tone::Busy,
    }
}

pub fn heading() -> Vec<Cell> {
    let titles = "NAMESPACE NAME STATE REVISION CHART RUNNER DETAIL".split(' ');
    titles.map(|title| (title.to_owned(), None)).collect()
}

pub fn row(entry: &Entry) -> Vec<Cell> {
    let mut parts = Vec::new();
    let message = entry.message.lines().next().unwrap_or_default();
    match (&entry.action, &entry.blocked_by[..]) {
        (Some(action), _) if message.is_empty() => parts.push(action.clone()),
        (Some(action), _) => parts.push(format!("{action}: {message}")),
        (None, []) if entry.state == State::Ready => {}
        (None, []) => parts.push(message.to_owned()),
        (None, _) if entry.deadlocked => parts.push(message.to_owned()),
        (None, blockers) => parts.push(format!("blocked by {}", blockers.join(", "))),
    }
    match &entry.blocks[..] {
        [] => {}
        few @ ([_] | [_, _]) => parts.push(format!("(blocks {})", few.join(", "))),
        many => parts.push(format!("(blocks {})", count(many.len(), "release"))),
    }
    let plain = |text: Option<String>| (text.unwrap_or_else(|| "-".to_owned()), None);
    vec![
        (entry.namespace.clone(), None),
        (entry.name.clone(), None),
        (format!("{:?}", entry.state), Some(tone(entry.state))),
        plain(entry.revision.map(|revision| revision.to_string())),
        plain(entry.chart.clone()),
        plain(entry.runner.clone()),
        (parts.join(" ").trim().to_owned(), None),
    ]
}

pub fn detail(entry: &Entry, palette: Palette) -> String {
    let state = palette.paint(tone(entry.state), &format!("{:?}", entry.state));
    let mut lines = vec![
        format!("{:12}{}\n", "Release:", entry.key()),
        format!("{:12}{state}\n", "State:"),
    ];
    let mut field = |title: &str, text: &str| {
        if !text.is_empty() {
            let text = printable(text.trim()).replace('\n', &format!("\n{:12}", ""));
            lines.push(format!("{title:12}{text}\n"));
        }
    };
    let revision = entry.revision.map(|revision| revision.to_string());
    field("Revision:", revision.as_deref().unwrap_or_default());
    field("Chart:", entry.chart.as_deref().unwrap_or_default());
    if let Some(action) = &entry.action {
        field("Job:", action);
        field("Runner:", entry.runner.as_deref().unwrap_or_default());
        field("Progress:", &entry.message);
        field("Also:", &entry.objects.join("\n"));
    } else {
        field("Reason:", &entry.reason);
        field("Message:", &entry.message);
    }
    field("Details:", &entry.details.join("\n"));
    field("Blocked by:", &entry.blocked_by.join("\n"));
    field("Blocks:", &entry.blocks.join("\n"));
    let verb = match entry.state {
        State::Held => "plan",
        State::Running | State::Queued => "logs --follow",
        State::Failed | State::Stalled => "logs",
        _ => return lines.concat(),
    };
    let (namespace, name) = (&entry.namespace, &entry.name);
    field("Next:", &format!("pinnace {verb} -n {namespace} {name}"));
    lines.concat()
}
