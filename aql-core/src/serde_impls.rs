//! `Serialize` and `Deserialize` where derived ones would not do.

use core::{fmt, marker::PhantomData, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::kernarg::ArgKind;
use crate::{Dimensions, Findings, Geometry, GeometryError, GfxTarget, Packet};

impl Serialize for Packet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.dwords().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Packet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(deserializer).map(Self::from_dwords)
    }
}

impl Serialize for Findings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self)
    }
}

#[derive(Deserialize)]
#[serde(rename = "Geometry")]
pub(crate) struct UncheckedGeometry {
    grid: [u32; 3],
    workgroup: [u16; 3],
    dimensions: Dimensions,
}

impl TryFrom<UncheckedGeometry> for Geometry {
    type Error = GeometryError;

    fn try_from(sizes: UncheckedGeometry) -> Result<Self, GeometryError> {
        Self::with_dimensions(
            sizes.dimensions,
            sizes.grid.map(u64::from),
            sizes.workgroup.map(u32::from),
        )
    }
}

struct NameVisitor<T>(PhantomData<T>);

impl<T: FromStr<Err: fmt::Display>> de::Visitor<'_> for NameVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<T, E> {
        name.parse().map_err(E::custom)
    }
}

macro_rules! by_name {
    ($($type:ty),*) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(NameVisitor(PhantomData))
            }
        }
    )*};
}
by_name!(ArgKind, GfxTarget);
