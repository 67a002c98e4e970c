//! Trees of charts with seeded random defaults, globals, nulls, aliases, conditions and imports.

use crate::scratch::{Scratch, assert_none, fault};

const TREES: u64 = 30;

/// Few keys, so that they collide.
const KEYS: [&str; 3] = ["a", "b", "c"];

struct Dice(u64);

impl Dice {
    fn roll(&mut self, sides: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        usize::try_from(self.0 >> 40).unwrap() % sides
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.roll(choices.len())]
    }

    fn value(&mut self, depth: usize) -> String {
        match self.roll(if depth == 0 { 4 } else { 12 }) {
            0 => "null".to_owned(),
            1 => self.pick(&["true", "false"]).to_owned(),
            2 | 3 => self.roll(100).to_string(),
            _ => format!("{{{}}}", self.entries(depth - 1)),
        }
    }

    fn entries(&mut self, depth: usize) -> String {
        let mut entry = |key| (self.roll(3) > 0).then(|| format!("{key}: {}, ", self.value(depth)));
        KEYS.iter().filter_map(&mut entry).collect()
    }

    /// Values for a chart that has `levels` of subcharts below it.
    fn values(&mut self, levels: usize) -> String {
        let mut entries = vec![self.entries(2)];
        for (key, depth) in [("global", 3), ("tags", 0), ("exports", 2)] {
            if self.roll(3) > 0 {
                entries.push(format!("{key}: {{{}}}, ", self.entries(depth)));
            }
        }
        for name in ["one", "two", "other"] {
            if levels > 0 && self.roll(2) == 0 {
                entries.push(format!("{name}: {}, ", self.values(levels - 1)));
            }
        }
        format!("{{{}}}", entries.concat())
    }

    fn dependency(&mut self, name: &str, alias: &str, import_to: &str) -> String {
        let key = if alias.is_empty() { name } else { alias };
        let condition = [format!("{key}.a"), "global.b,c".to_owned(), String::new()];
        let condition = &condition[self.roll(3)];
        let (tag, export, from) = (
            self.pick(&KEYS),
            self.pick(&KEYS),
            self.pick(&["a", "b.c", "global"]),
        );
        let imports = [
            String::new(),
            export.to_owned(),
            format!("{{child: {from}, parent: {import_to}}}"),
        ];
        let imports = &imports[self.roll(3)];
        format!(
            "- {{name: {name}, alias: '{alias}', version: '*', condition: '{condition}', tags: [{tag}], \
             import-values: [{imports}]}}\n"
        )
    }

    fn chart(&mut self, folder: &str, levels: usize, files: &mut Vec<(String, String)>) {
        files.push((format!("{folder}values.yaml"), self.values(levels)));
        let template =
            "values: {{ toJson .Values }}\ndependencies: {{ toJson .Chart.Dependencies }}";
        files.push((
            format!("{folder}templates/values.yaml"),
            template.to_owned(),
        ));
        if levels > 0 {
            let dependencies = [("one", "", "a"), ("two", "", "b.c"), ("one", "other", "a")];
            let dependencies =
                dependencies.map(|(name, alias, to)| self.dependency(name, alias, to));
            files.push((
                format!("{folder}Chart.yaml"),
                format!("dependencies:\n{}", dependencies.concat()),
            ));
            for name in ["one", "two"] {
                self.chart(&format!("{folder}charts/{name}/"), levels - 1, files);
            }
        }
    }
}

#[test]
fn every_chart_sees_the_values_that_helm_gives_it() {
    let trees = std::env::var("PINNACE_RANDOM_TREES").map_or(TREES, |count| count.parse().unwrap());
    assert_none((0..trees).map(|seed| {
        let mut dice = Dice(seed);
        let mut files = vec![("../user.yaml".to_owned(), dice.values(2))];
        dice.chart("", 2, &mut files);
        let scratch = Scratch::new(
            files
                .iter()
                .map(|(name, text)| (name.as_str(), text.as_str())),
        );
        fault(&scratch.case("t chart -f user.yaml"), None)
            .map(|fault| format!("seed {seed}: {fault}"))
    }));
}
