//! Draws the install times as dots on a logarithmic scale, in SVG.

use crate::report::{COLUMNS, Row, Unit};

const COLOURS: [&str; 4] = ["#0072b2", "#d55e00", "#e69f00", "#777"];
const LEFT: f64 = 280.0;
const DECADE: f64 = 110.0;
const LINE: f64 = 24.0;
const TOP: f64 = 56.0;
const TICKS: [(f64, &str); 6] = [
    (0.01, "10 ms"),
    (0.1, "100 ms"),
    (1.0, "1 s"),
    (10.0, "10 s"),
    (100.0, "100 s"),
    (1000.0, "1000 s"),
];

fn x(seconds: f64) -> f64 {
    LEFT + DECADE * (seconds / TICKS[0].0).log10().max(0.0)
}

fn dot(x: f64, y: f64, colour: &str) -> String {
    format!(r#"<circle cx="{x:.0}" cy="{y:.0}" r="5" fill="{colour}"/>"#)
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(
        r#"<text x="{x:.0}" y="{:.0}" text-anchor="{anchor}">{words}</text>"#,
        y + 4.0
    )
}

pub fn draw(rows: &[Row]) -> String {
    let (mut marks, mut y) = (Vec::new(), TOP);
    for row in rows.iter().filter(|row| row.unit == Unit::Seconds) {
        let Some(title) = row.title.strip_suffix(": install") else {
            continue;
        };
        marks.push(text(LEFT - 16.0, y, "end", title));
        marks.extend(
            row.cells
                .iter()
                .zip(COLOURS)
                .filter_map(|(cell, colour)| Some(dot(x(cell.as_ref()?.median), y, colour))),
        );
        y += LINE;
    }
    let mut frame = Vec::new();
    for (seconds, label) in TICKS {
        frame.push(format!(
            r##"<path d="M{:.0} {}V{}" stroke="#ddd"/>"##,
            x(seconds),
            TOP - 12.0,
            y - 12.0
        ));
        frame.push(text(x(seconds), y, "middle", label));
    }
    frame.push(text(LEFT - 16.0, 20.0, "end", "Time to install"));
    let ran = |column: &usize| rows.iter().any(|row| row.cells[*column].is_some());
    for (column, place) in (0..COLUMNS.len()).filter(ran).zip(0..) {
        let (name, colour) = (COLUMNS[column], COLOURS[column]);
        let left = LEFT + 130.0 * f64::from(place);
        frame.extend([
            dot(left, 20.0, colour),
            text(left + 10.0, 20.0, "start", name),
        ]);
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 870 {}\" font-family=\"sans-serif\" font-size=\"13\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{}\n{}\n</svg>\n",
        y + LINE,
        frame.join("\n"),
        marks.join("\n"),
    )
}
