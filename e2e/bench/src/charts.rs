//! The eight install charts, one at a time, on an API server with its controllers paused.

use std::{slice::from_ref, time::Duration};

use pinnace_e2e::{Artifact, Chart, install_charts::INSTALL_CHARTS, merged};
use serde_json::{Value, json};

use crate::{
    contender::Contender,
    floor::Writes,
    memory::Gauge,
    releases::Wanted,
    report::{Samples, Unit},
    stage::Stage,
};

/// Lets the last step's aftermath, such as a pod's removal, pass.
const BREATH: Duration = Duration::from_millis(300);

fn wanted<'a>(namespace: &str, name: &str, chart: &'a Chart, values: Value) -> Wanted<'a> {
    Wanted {
        namespace: namespace.to_owned(),
        name: name.to_owned(),
        chart,
        values,
        wait: false,
        spec: json!({}),
    }
}

pub fn run(contenders: &[Contender], samples: &mut Samples) {
    for &contender in contenders {
        trial(contender, samples);
    }
}

fn trial(contender: Contender, samples: &mut Samples) {
    let stage = Stage::start();
    let running = contender.start(&stage);
    let empty = Chart::new("empty", "1.0.0");
    let charts = INSTALL_CHARTS.each_ref().map(|install| {
        let (chart, tenants) = (
            install.chart(),
            ["model", "cold", "warm"].map(|prefix| stage.tenant(prefix)),
        );
        let artifact = Artifact::of(&chart);
        tenants[1..]
            .iter()
            .for_each(|namespace| stage.publish(namespace, &chart, &artifact));
        stage.publish(&tenants[2], &empty, &Artifact::of(&empty));
        (install, chart, tenants)
    });
    stage.pause_controllers();
    let gauge = Gauge::start(&stage);
    for (install, chart, [model, cold, warm]) in &charts {
        let changed = merged(install.values(), &install.change()["values"]);
        let writes = Writes::capture(
            &stage,
            &wanted(model, install.name, chart, install.values()),
            &changed,
        );
        let mut add = |step: &str, time: Duration| {
            samples.add(
                format!("{}: {step}", chart.field("name")),
                Unit::Seconds,
                contender,
                time.as_secs_f64(),
            );
            std::thread::sleep(BREATH);
        };
        if contender == Contender::Pinnace {
            let release = wanted(cold, install.name, chart, install.values());
            add(
                "install from no pod",
                running.release(from_ref(&release), &writes, 1),
            );
            running.uninstall(from_ref(&release), &writes);
        }
        // The runner is started by another release, so it has never seen this chart.
        if contender.is_controller() {
            stage.declare(&[wanted(warm, "empty", &empty, json!({}))]);
            std::thread::sleep(BREATH);
        }
        let mut release = wanted(warm, install.name, chart, install.values());
        add("install", running.release(from_ref(&release), &writes, 1));
        release.values = changed;
        add("upgrade", running.release(from_ref(&release), &writes, 2));
        add("uninstall", running.uninstall(from_ref(&release), &writes));
    }
    let peaks = gauge.finish();
    if contender.is_controller() {
        samples.add(
            "eight charts: controller's peak memory".into(),
            Unit::Mebibytes,
            contender,
            peaks.controller,
        );
    }
    if contender == Contender::Pinnace {
        samples.add(
            "eight charts: largest runner's peak memory".into(),
            Unit::Mebibytes,
            contender,
            peaks.largest_runner,
        );
    }
}
