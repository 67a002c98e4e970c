//! A runner's pod: the class's template, over safe defaults and under what the fleet must decide.

use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
};

use k8s_openapi::{
    api::core::v1::{Pod, PodTemplateSpec, Service},
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, PostParams},
};
use pinnace_api::runner_class::RunnerClass;
use pinnace_proto::{
    Grant, RunnerIdentity, environment,
    fleet::{self, LABEL as FLEET_LABEL, label_value},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::refusal;
use crate::{ReservationError, Shared, StartCause, roster::Class};

/// The API server accepts no token for this audience, so an enrolment token is good for nothing
/// else.
pub(crate) const AUDIENCE: &str = "pinnace.dev/runner";
pub(super) const CONTAINER: &str = "runner";
pub(super) const TENANT_LABEL: &str = "pinnace.dev/tenant";
pub(super) const CLASS_LABEL: &str = "pinnace.dev/runner-class";
const PORT_NAME: &str = "runners";
const TOKEN_FOLDER: &str = "/var/run/secrets/pinnace.dev";
const SCRATCH_FOLDER: &str = "/var/run/pinnace.dev";

/// What the manager adds to a class to make a pod.
struct Particulars<'a> {
    runner: &'a RunnerIdentity,
    labels: BTreeMap<String, String>,
    image: &'a str,
    /// The account of a pod that has no rights.
    bare_account: String,
    manager: String,
    authorities: &'a str,
}

/// Selects this fleet's pods and Secrets.
pub(crate) fn selector(shared: &Shared) -> String {
    format!("{FLEET_LABEL}={}", fleet_label(shared))
}

fn fleet_label(shared: &Shared) -> String {
    fleet::label(&shared.namespace, &shared.options.fleet_name)
}

pub(super) fn labels(shared: &Shared, runner: &RunnerIdentity) -> BTreeMap<String, String> {
    let labels = [
        ("app.kubernetes.io/name", "pinnace".into()),
        ("app.kubernetes.io/component", "runner".into()),
        (FLEET_LABEL, fleet_label(shared)),
        (TENANT_LABEL, runner.tenant.clone()),
        (CLASS_LABEL, label_value(&runner.class)),
    ];
    labels.map(|(key, value)| (key.into(), value)).into()
}

/// The class is the only possible owner that outlives the manager's pod and goes with Pinnace.
pub(super) fn owner(class: &Class) -> OwnerReference {
    OwnerReference {
        api_version: RunnerClass::api_version(&()).into(),
        kind: RunnerClass::kind(&()).into(),
        name: class.name.clone(),
        uid: class.uid.clone(),
        ..OwnerReference::default()
    }
}

pub(super) async fn create(
    shared: &Shared,
    runner: &RunnerIdentity,
    class: &Class,
    namespace: &str,
) -> Result<(), ReservationError> {
    let manager = manager_address(shared).await?;
    let trust = shared.trust();
    let particulars = Particulars {
        runner,
        labels: labels(shared, runner),
        image: &shared.options.runner_image,
        bare_account: if namespace == shared.namespace {
            format!("{}-runner", shared.options.fleet_name)
        } else {
            "default".into()
        },
        manager,
        authorities: &trust.bundle,
    };
    let pod = build(class, &particulars).map_err(|error| {
        let name = &class.name;
        StartCause::Admission.because(format!("RunnerClass '{name}' has a bad template: {error}"))
    })?;
    // Untyped, so that fields newer than this program reach the server.
    let kind = ApiResource::erase::<Pod>(&());
    let pods = Api::namespaced_with(shared.client.clone(), namespace, &kind);
    let created = pods.create(&PostParams::default(), &pod).await;
    let uid = created.map_err(|error| refusal(error, namespace))?.uid();
    (shared.roster()).pod_created(&runner.name, uid.unwrap_or_default());
    Ok(())
}

/// An IP address, so that runners can install the cluster's DNS.
async fn manager_address(shared: &Shared) -> Result<String, ReservationError> {
    if let Some(address) = &shared.options.runner_dial_addr {
        return Ok(address.clone());
    }
    let (namespace, name) = (&shared.namespace, &shared.options.fleet_name);
    let services = Api::<Service>::namespaced(shared.client.clone(), namespace);
    let failed = |why| StartCause::Other.because(format!("Service '{namespace}/{name}' {why}"));
    let service = services.get(name).await;
    let service = service.map_err(|error| failed(format!("cannot be read: {error}")))?;
    let address = service_address(&service).map(|address| address.to_string());
    address.ok_or_else(|| failed(format!("needs a cluster IP and a port named '{PORT_NAME}'")))
}

fn service_address(service: &Service) -> Option<SocketAddr> {
    let spec = service.spec.as_ref()?;
    let ip: IpAddr = spec.cluster_ip.as_ref()?.parse().ok()?;
    let mut ports = spec.ports.iter().flatten();
    let port = ports.find(|port| port.name.as_deref() == Some(PORT_NAME))?;
    Some(SocketAddr::new(ip, port.port.try_into().ok()?))
}

fn build(class: &Class, with: &Particulars) -> serde_json::Result<DynamicObject> {
    let mut pod = json!({"spec": {
        "enableServiceLinks": false,
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
    }});
    if !class.spec.template.is_null() {
        // Indexing below relies on the shape that this checks.
        PodTemplateSpec::deserialize(&class.spec.template)?;
        json_patch::merge(&mut pod, &class.spec.template);
    }
    let (account, is_mounted) = match &with.runner.grant {
        Grant::Mounted { account } => (account, true),
        Grant::Issued { .. } | Grant::None => (&with.bare_account, false),
    };
    let decided = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": with.runner.name,
            "namespace": null,
            "labels": with.labels,
            "ownerReferences": [owner(class)],
        },
        "spec": {
            "serviceAccountName": account,
            "automountServiceAccountToken": is_mounted,
            // A restarted runner would have forgotten its job, and void the proof that it stopped.
            "restartPolicy": "Never",
        },
    });
    json_patch::merge(&mut pod, &decided);

    let spec = &mut pod["spec"];
    let mut container = runner_container(take_named(&mut spec["containers"], CONTAINER), with);
    let token = json!({"path": "token", "audience": AUDIENCE, "expirationSeconds": 600});
    let projected = json!({"projected": {"sources": [{"serviceAccountToken": token}]}});
    mount(
        spec,
        &mut container,
        "pinnace-token",
        TOKEN_FOLDER,
        projected,
    );
    if let Grant::Issued { .. } = with.runner.grant {
        let memory = json!({"emptyDir": {"medium": "Memory", "sizeLimit": "1Mi"}});
        mount(spec, &mut container, "pinnace-tmp", SCRATCH_FOLDER, memory);
    }
    prepend(&mut spec["containers"], container);
    serde_json::from_value(pod)
}

fn runner_container(from_class: Option<Value>, with: &Particulars) -> Value {
    let mut container = json!({
        "name": CONTAINER,
        "image": with.image,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
    });
    json_patch::merge(&mut container, &from_class.unwrap_or_else(|| json!({})));
    for (name, value) in [
        (environment::NAME, with.runner.name.as_str()),
        (environment::MANAGER, &with.manager),
        (environment::AUTHORITIES, with.authorities),
        (environment::TOKEN_FILE, &format!("{TOKEN_FOLDER}/token")),
        (environment::SCRATCH, SCRATCH_FOLDER),
    ] {
        take_named(&mut container["env"], name);
        prepend(&mut container["env"], json!({"name": name, "value": value}));
    }
    container
}

fn mount(spec: &mut Value, container: &mut Value, name: &str, path: &str, mut source: Value) {
    source["name"] = name.into();
    prepend(&mut spec["volumes"], source);
    let mount = json!({"name": name, "mountPath": path});
    prepend(&mut container["volumeMounts"], mount);
}

fn take_named(list: &mut Value, name: &str) -> Option<Value> {
    let list = list.as_array_mut()?;
    let position = list.iter().position(|item| item["name"] == name)?;
    Some(list.remove(position))
}

fn prepend(list: &mut Value, item: Value) {
    match list {
        Value::Array(list) => list.insert(0, item),
        _ => *list = json!([item]),
    }
}

#[cfg(test)]
mod tests {
    use pinnace_proto::Place;

    use super::*;

    fn pod(template: &Value, grant: Grant) -> serde_json::Result<Value> {
        let class = Class {
            name: "big".into(),
            uid: "1".into(),
            spec: serde_json::from_value(json!({"template": template})).unwrap(),
        };
        let runner = RunnerIdentity {
            name: "pinnace-runner-1".into(),
            tenant: "team".into(),
            class: "big".into(),
            place: Place::Process,
            grant,
        };
        let particulars = Particulars {
            runner: &runner,
            labels: [(FLEET_LABEL.into(), "ours".into())].into(),
            image: "runner:1",
            bare_account: "bare".into(),
            manager: "[fd00::1]:9443".into(),
            authorities: "PEM",
        };
        build(&class, &particulars).map(|pod| json!(pod))
    }

    #[test]
    fn a_template_shapes_the_pod_but_not_its_identity() {
        let template = json!({
            "metadata": {"name": "mine", "labels": {"team": "a", FLEET_LABEL: "theirs"}},
            "spec": {
                "serviceAccountName": "admin",
                "automountServiceAccountToken": true,
                "restartPolicy": "Always",
                "aFieldOfTomorrow": 1,
                "securityContext": {"runAsUser": 7},
                "containers": [
                    {"name": "proxy", "image": "proxy:1"},
                    {"name": "runner", "image": "mine:2", "env": [
                        {"name": "HTTPS_PROXY", "value": "proxy"},
                        {"name": environment::MANAGER, "value": "elsewhere"},
                    ]},
                ],
            },
        });
        let pod = pod(&template, Grant::None).unwrap();
        for (pointer, expected) in [
            ("/metadata/name", json!("pinnace-runner-1")),
            (
                "/metadata/labels",
                json!({"team": "a", FLEET_LABEL: "ours"}),
            ),
            ("/spec/serviceAccountName", json!("bare")),
            ("/spec/automountServiceAccountToken", json!(false)),
            ("/spec/restartPolicy", json!("Never")),
            ("/spec/aFieldOfTomorrow", json!(1)),
            ("/spec/securityContext/runAsUser", json!(7)),
            ("/spec/securityContext/runAsNonRoot", json!(true)),
            ("/spec/containers/0/image", json!("mine:2")),
            ("/spec/containers/1/name", json!("proxy")),
        ] {
            assert_eq!(pod.pointer(pointer), Some(&expected), "{pointer}");
        }
        let env = pod["spec"]["containers"][0]["env"].to_string();
        assert!(env.contains("HTTPS_PROXY") && env.contains("[fd00::1]:9443"));
        assert!(!env.contains("elsewhere"));
    }

    #[test]
    fn only_a_mounted_grant_puts_an_api_token_in_the_pod() {
        let account = "deployer".to_owned();
        let mounted = pod(&Value::Null, Grant::Mounted { account }).unwrap();
        assert_eq!(mounted["spec"]["serviceAccountName"], "deployer");
        assert_eq!(mounted["spec"]["automountServiceAccountToken"], true);
        let (namespace, account) = ("team".into(), "deployer".into());
        let issued = pod(&json!({}), Grant::Issued { namespace, account }).unwrap();
        assert_eq!(issued["spec"]["serviceAccountName"], "bare");
        assert_eq!(issued["spec"]["automountServiceAccountToken"], false);
    }

    #[test]
    fn a_template_of_the_wrong_shape_is_an_error() {
        for template in [
            json!({"spec": "big"}),
            json!({"spec": {"containers": {"runner": {}}}}),
            json!({"spec": {"containers": [{"name": "runner", "env": "A=1"}]}}),
        ] {
            assert!(pod(&template, Grant::None).is_err(), "{template}");
        }
    }

    #[test]
    fn runners_dial_a_service_of_either_family() {
        for (ip, expected) in [
            ("10.0.0.1", Some("10.0.0.1:9443")),
            ("fd00::a", Some("[fd00::a]:9443")),
            ("None", None),
        ] {
            let ports = json!([{"name": "metrics", "port": 80}, {"name": "runners", "port": 9443}]);
            let service = json!({"spec": {"clusterIP": ip, "ports": ports}});
            let address = service_address(&serde_json::from_value(service).unwrap());
            assert_eq!(address.map(|it| it.to_string()).as_deref(), expected);
        }
    }
}
