//! The eight install charts, one at a time, on an API server with its controllers paused.

use std::{slice::from_ref, time::Duration};

use pinnace_e2e::{Artifact, Chart, install_charts::INSTALL_CHARTS, merged};
use serde_json::json;

use crate::{
    contender::Entrant,
    floor::Writes,
    releases::Wanted,
    report::{Sheet, Unit},
    stage::Stage,
    usage::{Family, Gauge, Work},
};

/// Lets the last step's aftermath, such as a pod's removal, pass.
pub const BREATH: Duration = Duration::from_millis(300);

pub fn run(mut sheet: Sheet) {
    let (stage, entrant) = (Stage::start(), sheet.contender.entrant);
    let running = sheet.contender.start(&stage);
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
    let (family, gauge, mut work) = (Family::of(&stage), Gauge::start(&stage), Work::default());
    for (install, chart, [model, cold, warm]) in &charts {
        let wanted = |namespace| Wanted::new(namespace, install.name, chart, install.values());
        let changed = merged(install.values(), &install.change()["values"]);
        let writes = Writes::capture(&stage, &wanted(model), &changed);
        let mut add = |step: &str, time: Duration| {
            let title = format!("{}: {step}", chart.field("name"));
            sheet.add(title, Unit::Seconds, time.as_secs_f64());
            std::thread::sleep(BREATH);
        };
        std::thread::sleep(BREATH);
        if entrant == Entrant::Pinnace {
            let release = [wanted(cold)];
            add("install from no pod", running.release(&release, &writes, 1));
            running.uninstall(&release, &writes);
        }
        // The runner is started by another release, so it has never seen this chart.
        if entrant.is_controller() {
            stage.declare(&[Wanted::new(warm, "empty", &empty, json!({}))]);
            std::thread::sleep(BREATH);
        }
        let (mut release, before) = (wanted(warm), family.work());
        let time = running.release(from_ref(&release), &writes, 1);
        work = work + (family.work() - before);
        add("install", time);
        release.values = changed;
        add("upgrade", running.release(from_ref(&release), &writes, 2));
        add("uninstall", running.uninstall(from_ref(&release), &writes));
    }
    let peaks = gauge.finish();
    sheet.add_work("eight charts: CPU to install all", work, 1.0);
    let mut add = |whose, peak| {
        let title = format!("eight charts: {whose} peak memory");
        sheet.add(title, Unit::Mebibytes, peak);
    };
    if entrant.is_controller() {
        add("controller's", peaks.controller);
    }
    if entrant == Entrant::Pinnace {
        add("largest runner's", peaks.largest_runner);
    }
}
