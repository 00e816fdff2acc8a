//! The serialised form of a prior: a struct whose first field names its `family`.
//!
//! Serde's own tagged enums would write the same JSON, but cannot be read from a binary format.

/// Defines `Fields`, the struct, and `Name`, the one value that its `family` may have.
macro_rules! stored_as {
    ($(#[$doc:meta])* $visible:vis $name:ident { $($(#[$serde:meta])* $field:ident: $type:ty),+ $(,)? }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "kebab-case")]
        $visible enum Name {
            $name,
        }

        $(#[$doc])*
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(expecting = "a prior's family and parameters")]
        $visible struct Fields {
            $visible family: Name,
            $($(#[$serde])* $visible $field: $type),+
        }
    };
}
pub(crate) use stored_as;
