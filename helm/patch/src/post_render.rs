//! Flux's chain of post-renderers, with the steps that Helm takes before and after it.
//!
//! Upstream prints and parses the whole stream between any two steps. Here each document is parsed
//! once and printed once.

use std::collections::VecDeque;

use pinnace_format::yaml;
use serde_json::{Map, Value};

use crate::identity::Identity;
use crate::kustomize::{self, Stage};
use crate::read::{self, Tree};
use crate::{Kustomize, Labels, PostRenderError};

/// A post-rendered object.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    /// The template that it came from.
    pub path: String,
    /// As Helm stores it, with a final line break.
    pub text: String,
    /// What `text` parses to.
    pub object: Value,
}

/// An object on its way through the chain.
pub(crate) struct Sourced<'a, T> {
    /// The template that it came from, for errors.
    pub(crate) template: &'a str,
    /// The path that Helm will file it under. Helm keeps that in an annotation, which the items of
    /// a typed list never get and a patch may remove.
    pub(crate) path: Option<String>,
    pub(crate) object: T,
}

/// A HelmRelease's post-renderers, ready to run.
#[derive(Debug)]
pub struct PostRenderer {
    stages: Vec<Stage>,
    labels: Labels,
    annotations: Labels,
}

impl PostRenderer {
    /// Parses the patches and their targets. An origin label beats a common label of the same name.
    pub fn new(
        kustomize: &[Kustomize],
        common_labels: &Labels,
        common_annotations: &Labels,
        origin_labels: &Labels,
    ) -> Result<Self, PostRenderError> {
        let stages = kustomize
            .iter()
            .enumerate()
            .map(|(index, spec)| Stage::new(index, spec));
        let mut labels = common_labels.clone();
        labels.extend(origin_labels.clone());
        Ok(Self {
            stages: stages.collect::<Result<_, _>>()?,
            labels,
            annotations: common_annotations.clone(),
        })
    }

    /// Post-renders one stream of documents, each given as its template's path and its text.
    ///
    /// The result is ordered by path, then position. `stream` is empty, `hooks` or `manifests`, and
    /// goes into the path that Helm makes up for a document that has lost its own.
    pub fn run<'a>(
        &self,
        stream: &str,
        documents: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Vec<Document>, PostRenderError> {
        let mut documents: Vec<_> = documents.into_iter().collect();
        documents.sort_by_key(|(path, _)| *path);
        let objects = if let Some((first, later)) = self.stages.split_first() {
            let objects = kustomize::run(first, later, load(&documents)?)?;
            check_named(&objects)?;
            objects
        } else {
            load(&documents)?
        };
        let mut finished = Vec::with_capacity(objects.len());
        for (
            index,
            Sourced {
                template,
                path,
                mut object,
            },
        ) in objects.into_iter().enumerate()
        {
            let text = self
                .finish(&mut object)
                .map_err(|problem| PostRenderError::document(template, problem))?;
            let path = path.unwrap_or_else(|| match stream {
                "" => format!("generated-by-postrender-{index}.yaml"),
                _ => format!("generated-by-postrender-{stream}-{index}.yaml"),
            });
            finished.push(Document { path, text, object });
        }
        finished.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(finished)
    }

    fn finish(&self, object: &mut Value) -> Result<String, String> {
        let metadata = object
            .as_object_mut()
            .and_then(|object| map_at(object, "metadata"));
        let metadata = metadata.ok_or("metadata is not a map")?;
        // Helm clears annotations that hold nothing, of whatever type they are.
        let is_blank = |annotations: &Value| match annotations {
            Value::Object(entries) => entries.is_empty(),
            Value::Array(items) => items.is_empty(),
            _ => true,
        };
        if metadata.get("annotations").is_some_and(is_blank) {
            metadata.remove("annotations");
        }
        for (field, entries) in [("labels", &self.labels), ("annotations", &self.annotations)] {
            if !entries.is_empty() {
                map_at(metadata, field)
                    .ok_or_else(|| format!("metadata.{field} is not a map"))?
                    .extend(
                        entries
                            .iter()
                            .map(|(key, value)| (key.clone(), value.as_str().into())),
                    );
            }
        }
        yaml::to_string_kustomized(object).map_err(|error| error.to_string())
    }
}

/// The map in a field, which is made if the field is missing or null.
fn map_at<'a>(
    parent: &'a mut Map<String, Value>,
    name: &str,
) -> Option<&'a mut Map<String, Value>> {
    let field = parent.entry(name).or_insert(Value::Null);
    if field.is_null() {
        *field = Map::new().into();
    }
    field.as_object_mut()
}

/// Parses the documents, drops the empty ones and puts their items in the place of lists.
fn load<'a, T: Tree>(
    documents: &[(&'a str, &str)],
) -> Result<Vec<Sourced<'a, T>>, PostRenderError> {
    let mut queue = VecDeque::with_capacity(documents.len());
    for &(template, text) in documents {
        let failed = |problem| PostRenderError::document(template, problem);
        for mut object in read::documents::<T>(text).map_err(failed)? {
            // Helm opens these two itself, so their items keep their place and their path.
            let items = match &*object.text_at(&["kind"]) {
                "List" | "ResourceList" => read::take_items(&mut object).map_err(failed)?,
                _ => None,
            };
            queue.extend(
                items
                    .unwrap_or_else(|| vec![object])
                    .into_iter()
                    .map(|object| Sourced {
                        template,
                        path: Some(template.to_owned()),
                        object,
                    }),
            );
        }
    }
    let mut objects = Vec::with_capacity(queue.len());
    while let Some(mut next) = queue.pop_front() {
        let template = next.template;
        match read::take_items(&mut next.object)
            .map_err(|problem| PostRenderError::document(template, problem))?
        {
            Some(items) => queue.extend(items.into_iter().map(|object| Sourced {
                template,
                path: None,
                object,
            })),
            None => objects.push(next),
        }
    }
    check_named(&objects)?;
    Ok(objects)
}

/// Kustomize also refuses an object that comes twice. Helm alone takes it, and so do we.
fn check_named<T: Tree>(objects: &[Sourced<'_, T>]) -> Result<(), PostRenderError> {
    for Sourced {
        template, object, ..
    } in objects
    {
        Identity::of_rendered(object)
            .map_err(|problem| PostRenderError::document(template, problem))?;
    }
    Ok(())
}
