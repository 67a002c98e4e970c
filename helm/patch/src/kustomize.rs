//! What `kustomize build` does for a kustomization that has only `patches` and `images`.

mod images;
mod json6902;
mod merge;
mod node;
mod patches;
mod references;

pub use images::Image;
pub use patches::Patch;
use serde_json::Value;

use self::node::Node;
use crate::PostRenderError;
use crate::identity::Identity;
use crate::post_render::Sourced;
use crate::read::Tree;

/// Helm's note of a document's template. Patches see it, and may remove it.
const PATH_ANNOTATION: [&str; 3] = [
    "metadata",
    "annotations",
    "postrenderer.helm.sh/postrender-filename",
];
/// Marks an object that is input for Kustomize alone.
const LOCAL_ANNOTATION: &str = "config.kubernetes.io/local-config";
/// Kustomize removes its own notes, even those that a chart was generated with.
const BUILD_ANNOTATIONS: [&str; 5] = [
    "alpha.config.kubernetes.io/transformations",
    "config.k8s.io/id",
    "config.kubernetes.io/index",
    "config.kubernetes.io/origin",
    "config.kubernetes.io/path",
];

/// One entry of a HelmRelease's `postRenderers`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kustomize {
    /// Applied in order.
    pub patches: Vec<Patch>,
    /// Applied in order, after the patches.
    pub images: Vec<Image>,
}

/// A [`Kustomize`], parsed.
#[derive(Debug)]
pub(crate) struct Stage {
    index: usize,
    edits: Vec<patches::Edit>,
    rewrites: Vec<images::Rewrite>,
}

struct Resource<'a> {
    template: &'a str,
    object: Node,
    identity: Identity,
    /// Its identity before each JSON patch of this stage.
    former: Vec<Identity>,
}

impl Stage {
    pub(crate) fn new(index: usize, spec: &Kustomize) -> Result<Self, PostRenderError> {
        Ok(Self {
            index,
            edits: each(index, "patches", &spec.patches, patches::Edit::new)?,
            rewrites: each(index, "images", &spec.images, images::Rewrite::new)?,
        })
    }

    fn run<'a>(
        &self,
        objects: impl Iterator<Item = (&'a str, Node)>,
    ) -> Result<Vec<(&'a str, Value)>, PostRenderError> {
        let mut resources: Vec<_> = objects
            .map(|(template, object)| Resource {
                template,
                identity: Identity::of(&object),
                object,
                former: Vec::new(),
            })
            .collect();
        each(self.index, "patches", &self.edits, |edit| {
            edit.apply(&mut resources)
        })?;
        references::follow(&mut resources);
        let mut output = Vec::with_capacity(resources.len());
        for Resource {
            template,
            mut object,
            ..
        } in resources
        {
            if object
                .metadata_entry("annotations", LOCAL_ANNOTATION)
                .is_some_and(|local| local != "false")
            {
                continue;
            }
            for rewrite in &self.rewrites {
                rewrite.apply(&mut object);
            }
            object.visit(&PATH_ANNOTATION[..2], &mut |annotations| {
                for name in BUILD_ANNOTATIONS {
                    annotations.take_field(name);
                }
            });
            object.stringify_metadata("annotations");
            output.push((template, object.into_value()));
        }
        Ok(output)
    }
}

/// Does something with each entry of a list in the spec, and names the entry if that fails.
fn each<T, R>(
    renderer: usize,
    list: &str,
    entries: &[T],
    mut action: impl FnMut(&T) -> Result<R, String>,
) -> Result<Vec<R>, PostRenderError> {
    let attempt = |(index, entry)| {
        action(entry).map_err(|problem| PostRenderError::Kustomize {
            renderer,
            entry: format!(".{list}[{index}]"),
            problem,
        })
    };
    entries.iter().enumerate().map(attempt).collect()
}

/// Runs one stage after another.
pub(crate) fn run<'a>(
    first: &Stage,
    later: &[Stage],
    objects: Vec<Sourced<'a, Node>>,
) -> Result<Vec<Sourced<'a, Value>>, PostRenderError> {
    let mut objects = first.run(objects.into_iter().map(|mut sourced| {
        if let Some(path) = sourced.path {
            sourced.object.set(&PATH_ANNOTATION, Node::string(&path));
        }
        (sourced.template, sourced.object)
    }))?;
    for stage in later {
        objects = stage.run(
            objects
                .into_iter()
                .map(|(template, object)| (template, object.into())),
        )?;
    }
    let sourced = objects.into_iter().map(|(template, mut object)| {
        let annotations = object.pointer_mut("/metadata/annotations");
        let path = annotations.and_then(|annotations| annotations.take_field(PATH_ANNOTATION[2]));
        let path = path.map(|path| path.text().into_owned());
        // The path goes into a comment of the manifest, which a line break would end.
        let path = path.filter(|path| {
            !path.is_empty() && (path == template || !path.contains(char::is_control))
        });
        Sourced {
            template,
            path,
            object,
        }
    });
    Ok(sourced.collect())
}
