//! Where each field of a spec takes effect. A new field fails to compile until it is listed here.

use pinnace_api::helm_release::{
    Conduct, Install, Rollback, Rollout, Spec, Test, Uninstall, Update, Upgrade,
};

const _: fn(&Spec) = |spec| {
    let Spec {
        install,
        upgrade,
        test,
        rollback,
        uninstall,
        // The manager, as it gathers inputs and schedules.
        chart: _,
        chart_ref: _,
        interval: _,
        kube_config: _,
        suspend: _,
        depends_on: _,
        service_account_name: _,
        // `values`
        values_from: _,
        values: _,
        // `job`
        release_name: _,
        target_namespace: _,
        storage_namespace: _,
        timeout: _,
        max_history: _,
        drift_detection: _,
        common_metadata: _,
        post_renderers: _,
        post_render_strategy: _,
        wait_strategy: _,
        health_check_exprs: _,
        // No effect.
        persistent_client: _,
    } = spec;
    let Install {
        rollout,
        // `policy`
        remediation: _,
        // `job`
        create_namespace: _,
        server_side_apply: _,
        // No effect: an uninstalled release's name can always be used again.
        replace: _,
        // No effect, as in Flux.
        skip_crds: _,
    } = install;
    let Rollout {
        conduct,
        // `policy`
        strategy: _,
        // `job`
        disable_wait_for_jobs: _,
        disable_take_ownership: _,
        disable_open_api_validation: _,
        disable_schema_validation: _,
        crds: _,
    } = rollout;
    let Upgrade {
        rollout: _,
        update,
        // `policy`
        remediation: _,
        // `state`
        chart_name_change_strategy: _,
        // `job`
        preserve_values: _,
    } = upgrade;
    let Rollback {
        // `job`
        conduct: _,
        update: _,
        disable_wait_for_jobs: _,
        // No effect, as in Flux.
        recreate: _,
    } = rollback;
    let Test {
        // `state` and `policy`
        enable: _,
        ignore_failures: _,
        // `job`
        timeout: _,
        filters: _,
    } = test;
    // All of these are in `job`.
    let Uninstall {
        conduct: _,
        keep_history: _,
        deletion_propagation: _,
    } = uninstall;
    let Update {
        force: _,
        cleanup_on_fail: _,
        server_side_apply: _,
    } = update;
    let Conduct {
        timeout: _,
        disable_wait: _,
        disable_hooks: _,
    } = conduct;
};
