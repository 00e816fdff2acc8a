//! What every distribution over single numbers would otherwise repeat.

/// Implements `Deserialize` by reading these fields and passing them to `new`.
macro_rules! deserialize_through_new {
    ($name:ident { $($(#[$serde:meta])* $field:ident: $type:ty),+ $(,)? }) => {
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                #[derive(serde::Deserialize)]
                #[serde(expecting = "an object of named parameters")]
                struct Fields {
                    $($(#[$serde])* $field: $type),+
                }
                let fields = Fields::deserialize(from)?;
                Self::new($(fields.$field),+).map_err(serde::de::Error::custom)
            }
        }
    };
}

/// Gives a univariate distribution an accessor for each parameter, `Deserialize` and `rng.sample`.
macro_rules! parameters {
    ($name:ident { $($(#[$doc:meta])+ $field:ident: $type:ty),+ $(,)? }) => {
        impl $name {
            $(
                $(#[$doc])+
                #[inline]
                pub fn $field(&self) -> $type {
                    self.$field
                }
            )+
        }

        deserialize_through_new!($name { $($field: $type),+ });
        sample_through_draw!($name);
    };
}

/// Implements `rand`'s `Distribution<f64>` for a `Univariate`.
macro_rules! sample_through_draw {
    ($name:ident $(<$inner:ident>)?) => {
        impl $(<$inner: crate::Univariate>)? rand_distr::Distribution<f64> for $name $(<$inner>)? {
            fn sample<R: rand::Rng + ?Sized>(&self, mut rng: &mut R) -> f64 {
                crate::Univariate::draw(self, &mut rng)
            }
        }
    };
}
