//! Sprig's functions for versions, and the methods of the versions that they give.

use pinnace_format::semver::{self, Constraints, Version};

use super::{Function, Outcome, function, nil_dereference};
use crate::value::Param::{self, String as Text};
use crate::value::{Object, Str, Value};

const POINTER: Param = Param::Object("*semver.Version");

pub(super) const FUNCTIONS: &[Function] = &[
    function("semver", &[Text], |_, args| {
        Ok(Value::object(GoVersion {
            version: version(&args[0])?,
            is_pointer: true,
        }))
    }),
    function("semverCompare", &[Text, Text], |context, args| {
        context.budget.spend(args[0].as_bytes().len())?;
        let constraints =
            Constraints::parse(&args[0].as_text()).map_err(|error| error.to_string())?;
        Ok(constraints.matches(&version(&args[1])?).into())
    }),
];

fn version(text: &Value) -> Outcome<Version> {
    Version::parse(&text.as_text()).map_err(|error| error.to_string())
}

/// `semver` gives a pointer. Its methods give plain structs, which have fewer methods.
struct GoVersion {
    version: Version,
    is_pointer: bool,
}

impl GoVersion {
    /// A prerelease's next patch is its own release.
    fn incremented(&self, position: usize) -> Outcome<Version> {
        let version = &self.version;
        let mut numbers = [version.major(), version.minor(), version.patch()];
        let step = u64::from(position < 2 || version.prerelease().is_empty());
        numbers[position] = numbers[position]
            .checked_add(step)
            .ok_or("version increment would overflow uint64")?;
        numbers[position + 1..].fill(0);
        Ok(version.with_numbers(numbers))
    }

    fn compare(&self, name: &[u8], other: &Value) -> Outcome {
        let Some(other) = other.downcast::<Self>() else {
            return if name == b"Equal" {
                Ok(false.into())
            } else {
                Err(nil_dereference("a version"))
            };
        };
        let order = self.version.cmp(&other.version);
        Ok(match name {
            b"Equal" => order.is_eq().into(),
            b"LessThan" => order.is_lt().into(),
            b"LessThanEqual" => order.is_le().into(),
            b"GreaterThan" => order.is_gt().into(),
            b"GreaterThanEqual" => order.is_ge().into(),
            _ => Value::Int(order as i64),
        })
    }
}

impl Object for GoVersion {
    fn type_name(&self) -> &'static str {
        if self.is_pointer {
            POINTER.type_name()
        } else {
            "semver.Version"
        }
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        let version = &self.version;
        vec![
            ("major", Value::Uint64(version.major())),
            ("minor", Value::Uint64(version.minor())),
            ("patch", Value::Uint64(version.patch())),
            ("pre", version.prerelease().into()),
            ("metadata", version.metadata().into()),
            ("original", version.original().into()),
        ]
    }

    fn method(&self, name: &[u8]) -> Option<&'static [Param]> {
        match name {
            b"Major" | b"Minor" | b"Patch" | b"Prerelease" | b"Metadata" | b"String" | b"Value"
            | b"IncMajor" | b"IncMinor" | b"IncPatch" | b"MarshalText" | b"MarshalJSON" => {
                Some(&[])
            }
            b"SetPrerelease" | b"SetMetadata" => Some(&[Text]),
            _ if !self.is_pointer => None,
            b"Original" => Some(&[]),
            b"Compare" | b"Equal" | b"LessThan" | b"LessThanEqual" | b"GreaterThan"
            | b"GreaterThanEqual" => Some(&[POINTER]),
            _ => None,
        }
    }

    fn call(&self, name: &[u8], args: &[Value]) -> Outcome {
        let version = &self.version;
        let derived = |version| {
            Value::object(Self {
                version,
                is_pointer: false,
            })
        };
        let describe = |error: semver::Error| error.to_string();
        Ok(match name {
            b"Major" => Value::Uint64(version.major()),
            b"Minor" => Value::Uint64(version.minor()),
            b"Patch" => Value::Uint64(version.patch()),
            b"Prerelease" => version.prerelease().into(),
            b"Metadata" => version.metadata().into(),
            b"Original" => version.original().into(),
            b"String" | b"Value" => version.to_string().into(),
            b"MarshalText" => Value::Bytes(version.to_string().into()),
            b"MarshalJSON" => Value::Bytes(format!("\"{version}\"").into()),
            b"IncMajor" => derived(self.incremented(0)?),
            b"IncMinor" => derived(self.incremented(1)?),
            b"IncPatch" => derived(self.incremented(2)?),
            b"SetPrerelease" => derived(
                version
                    .with_prerelease(&args[0].as_text())
                    .map_err(describe)?,
            ),
            b"SetMetadata" => derived(
                version
                    .with_metadata(&args[0].as_text())
                    .map_err(describe)?,
            ),
            _ => self.compare(name, &args[0])?,
        })
    }

    fn string(&self) -> Option<Str> {
        Some(self.version.to_string().into())
    }

    fn marshalled(&self) -> Option<Str> {
        self.string()
    }
}
