//! A helm-controller, and the Pinnace that stands in for it.

use anyhow::{Result, ensure};
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use kube::api::PostParams;
use kube::{Api, ResourceExt};
use pinnace_chart::Values;
use pinnace_record::{Algorithm, Digest};
use serde_json::{Value, json};

use super::chart::overlay;
use super::installation::DEFAULT_RELEASE;
use super::workload::{Workload, is_true};
use super::{DEFAULT_NAMESPACE, SystemNamespace};

const NAME: &str = "helm-controller";
/// Annotation of its Deployment, from a takeover until the hand-back.
const FORMER_REPLICAS: &str = "pinnace.dev/replicas-before-takeover";
/// Leaves room for `-rehearsal` in a release's name.
const LONGEST_RELEASE: usize = 43;
/// The chart decides these.
const NOT_CARRIED: [&str; 3] = ["enable-leader-election", "health-addr", "metrics-addr"];
const SWITCHES: [&str; 5] = [
    "insecure-kubeconfig-exec",
    "insecure-kubeconfig-tls",
    "leader-election-release-on-cancel",
    "no-cross-namespace-refs",
    "watch-all-namespaces",
];

pub struct HelmController(pub Workload);

impl HelmController {
    /// Those of the namespace, one for each shard.
    pub async fn all(system: &SystemNamespace) -> Result<Vec<Self>> {
        let all = Workload::list(system, "").await?.into_iter().map(Self);
        let is_one = |found: &Self| {
            let component = (found.0.deployment.labels()).get("app.kubernetes.io/component");
            component.is_some_and(|component| component == NAME) || found.image().0 == NAME
        };
        Ok(all.filter(is_one).collect())
    }

    /// The last part of its image's name, and the tag.
    fn image(&self) -> (&str, &str) {
        let image = self.0.container.image.as_deref().unwrap_or_default();
        let image = image.split('@').next().unwrap_or_default();
        let image = image.rsplit('/').next().unwrap_or_default();
        image.split_once(':').unwrap_or((image, ""))
    }

    /// Whether it reconciles any of a shard's releases, as far as selectors can tell.
    pub fn competes_with(&self, shard: &str) -> bool {
        let own = self.0.shard();
        self.0.replicas() > 0 && (own == shard || own.is_empty() || shard.is_empty())
    }

    /// How many replicas a takeover found, if there has been one.
    pub fn former_replicas(&self) -> Option<i32> {
        let noted = self.0.deployment.annotations().get(FORMER_REPLICAS)?;
        Some(noted.parse().unwrap_or(1).max(1))
    }

    /// How many replicas it has when it is at work.
    pub fn working_replicas(&self) -> Option<i32> {
        let now = Some(self.0.replicas()).filter(|replicas| *replicas > 0);
        now.or(self.former_replicas())
    }

    /// Scales it to zero and, in the same write, notes how to undo that.
    pub async fn stand_down(&self, system: &SystemNamespace) -> Result<()> {
        let replicas = self.working_replicas().unwrap_or(1).to_string();
        let patch = json!({
            "metadata": {"annotations": {FORMER_REPLICAS: replicas}},
            "spec": {"replicas": 0},
        });
        self.0.patch(system, &patch).await
    }

    pub async fn forget_takeover(&self, system: &SystemNamespace) -> Result<()> {
        let patch = json!({"metadata": {"annotations": {FORMER_REPLICAS: null}}});
        self.0.patch(system, &patch).await
    }

    /// The name of the release that replaces it: `pinnace-shard1` for `helm-controller-shard1`.
    pub fn successor(&self) -> String {
        let name = self.0.name.replace('.', "-");
        let rest = name.strip_prefix(NAME).unwrap_or(&name).trim_matches('-');
        let whole = format!("{DEFAULT_RELEASE}-{rest}");
        if whole.len() <= LONGEST_RELEASE {
            return whole.trim_end_matches('-').to_owned();
        }
        let digest = Digest::of(Algorithm::Sha256, name.as_bytes());
        format!("{}-{}", &whole[..LONGEST_RELEASE - 9], &digest.hex()[..8])
    }

    /// Fails if Pinnace could not safely share its Lease, or would give releases more rights.
    pub async fn check_replaceable(&self, system: &SystemNamespace) -> Result<()> {
        let name = &self.0.name;
        ensure!(
            self.0.switch("enable-leader-election") == Some(true),
            "{name} holds no Lease, so nothing would keep it and Pinnace from working at once; \
             give it --enable-leader-election first"
        );
        if self.default_account().is_some() {
            return Ok(());
        }
        let namespace = system.namespace();
        let account = self.0.pod.service_account_name.as_deref();
        let account = account.unwrap_or("default");
        let review: SubjectAccessReview = serde_json::from_value(json!({"spec": {
            "user": format!("system:serviceaccount:{namespace}:{account}"),
            "groups": ["system:serviceaccounts", format!("system:serviceaccounts:{namespace}")],
            "resourceAttributes": {"verb": "*", "group": "*", "resource": "*"},
        }}))?;
        let reviews = Api::all(system.connection.client.clone());
        let review = reviews.create(&PostParams::default(), &review).await?;
        ensure!(
            review.status.is_some_and(|status| status.allowed),
            "{name} is not cluster-admin, but under Pinnace a release that names no service \
             account would be; give {name} a --default-service-account first"
        );
        Ok(())
    }

    fn default_account(&self) -> Option<&str> {
        (self.0.flag("default-service-account")).filter(|name| !name.is_empty())
    }

    /// Its trust policy, in words.
    pub fn trust(&self) -> String {
        let rights = match self.default_account() {
            Some(account) => format!("runs as its namespace's {account:?}"),
            None => "is cluster-admin".to_owned(),
        };
        let sources = match self.0.switch("no-cross-namespace-refs") {
            Some(true) => "must be in the release's own namespace",
            _ => "may be in any namespace",
        };
        format!("a release that names no service account {rights}, and sources {sources}")
    }

    /// Whether it predates 1.5, which brought Helm 4 and its defaults.
    pub fn has_helm_3(&self) -> bool {
        let tag = self.image().1.trim_start_matches('v');
        let mut numbers = tag.split('.').map(str::parse::<u32>);
        matches!((numbers.next(), numbers.next()), (Some(Ok(major)), Some(Ok(minor))) if (major, minor) < (1, 5))
    }

    /// The chart's values under which Pinnace behaves as it does, on the same nodes.
    pub fn equivalent_values(&self) -> Result<Values> {
        let Workload { name, pod, .. } = &self.0;
        let mut flags = json!({"events-addr": ""});
        let mut gates = json!({"ExternalArtifact": false});
        if self.has_helm_3() {
            gates["UseHelm3Defaults"] = true.into();
        }
        let mut overridden = Vec::new();
        for (flag, value) in &self.0.flags {
            ensure!(
                !value.contains("$("),
                "cannot tell the value of {name}'s --{flag}={value}; write it out in the Deployment"
            );
            match flag.as_str() {
                "feature-gates" => {
                    for (gate, on) in value.split(',').filter_map(|gate| gate.split_once('=')) {
                        gates[gate.trim()] = is_true(on.trim()).into();
                    }
                }
                "override-manager" => {
                    overridden.push(value);
                    flags[flag] = json!(overridden);
                }
                other if NOT_CARRIED.contains(&other) => {}
                other if SWITCHES.contains(&other) => flags[flag] = is_true(value).into(),
                _ => flags[flag] = value.as_str().into(),
            }
        }
        let mut nodes = json!({"nodeSelector": pod.node_selector, "tolerations": pod.tolerations});
        if let Value::Object(nodes) = &mut nodes {
            nodes.retain(|_, value| !value.is_null());
        }
        let class = self.class();
        let mut values = Values::new();
        overlay(&mut values, json!({"runnerClasses": {"default": null}}));
        overlay(
            &mut values,
            json!({
                // Stock Flux, within whatever limits the flags set.
                "trustedNamespaces": ["*"],
                "flags": flags,
                "featureGates": gates,
                "replicas": self.working_replicas(),
                "priorityClassName": pod.priority_class_name.clone().unwrap_or_default(),
                "defaultRunnerClass": class,
                // Tenants' quotas and policies were not written with runner pods in mind.
                "runnerClasses": {&class: {"placement": "System", "template": {"spec": nodes}}},
            }),
        );
        overlay(&mut values, nodes);
        Ok(values)
    }

    /// Classes have no namespace, so only one installation can have `default`.
    fn class(&self) -> String {
        let namespace = self.0.deployment.namespace().unwrap_or_default();
        match (namespace.as_str(), self.successor().as_str()) {
            (DEFAULT_NAMESPACE, DEFAULT_RELEASE) => "default".to_owned(),
            (_, release) => format!("{release}.{namespace}"),
        }
    }

    /// Where to write a patch of its Deployment, if Flux manages that itself.
    pub fn managed_from(&self) -> Option<String> {
        let labels = self.0.deployment.labels();
        let owner = |group: &str| {
            let [namespace, name] =
                ["namespace", "name"].map(|part| labels.get(&format!("{group}/{part}")));
            Some(format!("{}/{}", namespace?, name?))
        };
        let from_git = owner("kustomize.toolkit.fluxcd.io")
            .map(|owner| format!("the kustomization.yaml that Kustomization {owner} applies"));
        from_git.or_else(|| {
            owner("fluxcd.controlplane.io")
                .map(|owner| format!("spec.kustomize of FluxInstance {owner}"))
        })
    }

    /// The entry of Kustomize's `patches` that keeps it scaled down.
    pub fn git_patch(&self) -> Value {
        json!({
            "target": {"kind": "Deployment", "name": self.0.name},
            "patch": "- op: add\n  path: /spec/replicas\n  value: 0\n",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn controller(name: &str, image: &str, args: &[&str]) -> HelmController {
        let env = json!([
            {"name": "RUNTIME_NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}},
            {"name": "HIDDEN", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
        ]);
        let deployment = json!({
            "metadata": {"name": name, "namespace": "flux-system"},
            "spec": {"selector": {}, "template": {"spec": {"containers": [
                {"name": "proxy", "args": ["--log-level=error"]},
                {"name": "manager", "image": image, "args": args, "env": env},
            ]}}},
        });
        HelmController(Workload::of(serde_json::from_value(deployment).unwrap()))
    }

    #[test]
    fn flags_are_carried_over_however_they_are_written() {
        let args = [
            "--events-addr=http://n.$(RUNTIME_NAMESPACE).svc/",
            "--enable-leader-election",
            "--no-cross-namespace-refs",
            "--default-service-account",
            "tenant",
            "--watch-all-namespaces=T",
            "--concurrent=2",
            "--concurrent=8",
            "--feature-gates=OOMWatch=true, ExternalArtifact=1",
            "--feature-gates=OOMWatch=false",
            "--override-manager=a",
            "--override-manager=b",
            "--metrics-addr=:1",
        ];
        let controller = controller(NAME, "r:5000/helm-controller:v1.5.0@sha256:0", &args);
        let values = controller.equivalent_values().unwrap();
        let flags = json!({
            "events-addr": "http://n.flux-system.svc/", "no-cross-namespace-refs": true,
            "default-service-account": "tenant", "watch-all-namespaces": true,
            "concurrent": "8", "override-manager": ["a", "b"],
        });
        assert_eq!(values["flags"], flags);
        let gates = json!({"ExternalArtifact": true, "OOMWatch": false});
        assert_eq!(values["featureGates"], gates);
        assert_eq!(values["runnerClasses"]["default"]["placement"], "System");
        let manifests = super::super::chart::export("pinnace", "flux-system", values).unwrap();
        assert!(manifests.contains("--default-service-account=tenant"));
    }

    #[test]
    fn a_flag_whose_value_is_hidden_is_refused() {
        let controller = controller(NAME, NAME, &["--default-service-account=$(HIDDEN)"]);
        let error = controller.equivalent_values().unwrap_err().to_string();
        assert!(error.contains("--default-service-account"), "{error}");
    }

    #[test]
    fn a_controller_with_helm_3_keeps_its_defaults() {
        for (tag, kept) in [("v1.4.5", true), ("v0.37.4", true), ("latest", false)] {
            let controller = controller(NAME, &format!("ghcr.io/fluxcd/{NAME}:{tag}"), &[]);
            let gates = &controller.equivalent_values().unwrap()["featureGates"];
            assert_eq!(gates["UseHelm3Defaults"] == true, kept, "{tag}");
        }
    }

    #[test]
    fn each_shard_has_a_successor_of_its_own() {
        let successor = |name: &str| controller(name, NAME, &[]).successor();
        assert_eq!(successor(NAME), "pinnace");
        assert_eq!(successor("helm-controller-shard1"), "pinnace-shard1");
        let [one, other] = ["a", "b"].map(|end| successor(&("x".repeat(60) + end)));
        assert!(one != other && one.len() == LONGEST_RELEASE);
    }
}
