use pinnace_patch::LabelSelector;
use serde_json::json;

use crate::oracle::theirs;
use crate::selector;

#[test]
fn label_selectors_print_in_canonical_form() {
    for (text, canonical) in [
        (" ", ""),
        ("z = 1 , ! a", "!a,z=1"),
        (
            "example.com/tier in(b, a,b),in notin ()",
            "example.com/tier in (a,b),in notin ()",
        ),
        ("a==b,c!=,d>1,e<2,f", "a==b,c!=,d>1,e<2,f"),
    ] {
        assert_eq!(
            text.parse::<LabelSelector>().unwrap().to_string(),
            canonical
        );
    }
}

#[test]
fn a_label_selector_matches_its_example() {
    let text = "a,!b,c=1,d!=1,e in (x,y),f notin (x),g>1,h<1";
    let selector: LabelSelector = text.parse().unwrap();
    assert!(selector.matches(&selector.example()));
}

#[test]
fn label_selectors_that_kubernetes_refuses_are_refused() {
    let object = "{kind: A, metadata: {name: a}}";
    for text in [
        "a,", "a b", "!a=b", "a in b", "a in (b", "a>b", "a=b=c", "a=-b", "A.com/b", "=a",
    ] {
        assert!(text.parse::<LabelSelector>().is_err(), "{text}");
        let stage = json!({"patches": [{"patch": object, "target": {"labelSelector": text}}]});
        assert!(theirs(object, &[stage]).is_err(), "{text}");
    }
}

#[test]
fn a_drift_rule_goes_by_the_object_as_it_is_written() {
    let object = json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": "web", "labels": {"tier": "front"}, "annotations": {"note": "a"}},
    });
    for (spec, expected) in [
        (json!({}), true),
        (
            json!({"group": "apps", "version": "v1", "kind": "Deployment|Job", "name": "w.*"}),
            true,
        ),
        (
            json!({"labelSelector": "tier=front", "annotationSelector": "note"}),
            true,
        ),
        (json!({"labelSelector": "note"}), false),
        (json!({"name": "we"}), false),
        (json!({"namespace": "default"}), false),
    ] {
        assert_eq!(
            selector(&spec).compile().unwrap().matches(&object),
            expected,
            "{spec}"
        );
    }
}
