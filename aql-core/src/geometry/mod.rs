//! The shape of a dispatch.

mod walk;

use core::fmt;

pub use walk::{WorkItem, WorkItems, Workgroup, Workgroups};

/// An axis of a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
pub enum Axis {
    /// The first, which varies fastest.
    X,
    /// The second.
    Y,
    /// The third.
    Z,
}

impl Axis {
    /// The axes, in order.
    pub const ALL: [Self; 3] = [Self::X, Self::Y, Self::Z];

    /// The axis as a subscript of a size or an id.
    #[inline]
    pub const fn index(self) -> usize {
        self as usize
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["x", "y", "z"][self.index()])
    }
}

/// How many axes a grid uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
pub enum Dimensions {
    /// Only x.
    One = 1,
    /// x and y.
    Two = 2,
    /// All three.
    Three = 3,
}

impl Dimensions {
    /// Checks a number of axes.
    ///
    /// # Errors
    /// If it is not 1, 2 or 3.
    #[inline]
    pub const fn new(count: u16) -> Result<Self, GeometryError> {
        match count {
            1 => Ok(Self::One),
            2 => Ok(Self::Two),
            3 => Ok(Self::Three),
            _ => Err(GeometryError::Dimensions { count }),
        }
    }

    /// The number of axes.
    #[inline]
    pub const fn get(self) -> u16 {
        self as u16
    }
}

/// Why sizes do not make a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant and fields are")]
pub enum GeometryError {
    #[error("setup gives {count} dimensions, but a grid has 1, 2 or 3")]
    Dimensions { count: u16 },
    #[error("grid size {axis} is 0, but must be at least 1")]
    EmptyGrid { axis: Axis },
    #[error("workgroup size {axis} is 0, but must be at least 1")]
    EmptyWorkgroup { axis: Axis },
    #[error("grid size {axis} is {size} work-items, above the limit of {limit}")]
    GridTooLarge { axis: Axis, size: u64, limit: u32 },
    #[error("workgroup size {axis} is {size} work-items, above the limit of {limit}")]
    WorkgroupTooLarge { axis: Axis, size: u32, limit: u16 },
    #[error(
        "axis {axis} is beyond the number of dimensions, so its sizes must be 1, not grid {grid} and workgroup {workgroup}"
    )]
    UnusedAxis { axis: Axis, grid: u32, workgroup: u16 },
    #[error(
        "grid size {axis} is {size} work-items, which is not a whole number of clusters of {cluster}"
    )]
    PartialCluster { axis: Axis, size: u32, cluster: u32 },
    #[error("cluster count {axis} is {count}, above the limit of {limit}")]
    TooManyClusters { axis: Axis, count: u32, limit: u32 },
}

/// A grid and its division into workgroups, known to fit a packet.
///
/// Every size is at least 1, and exactly 1 on unused axes. The grid need not be a multiple of the
/// workgroup: the last workgroup of an axis is then partial. An agent's own
/// [limits](crate::AgentLimits) are checked by validation.
///
/// ```
/// use aql_core::Geometry;
///
/// // As OpenCL counts, and as HIP and CUDA count.
/// assert_eq!(Geometry::from_work_items([1024], [256]), Geometry::from_workgroups([4], [256]));
///
/// let error = Geometry::from_workgroups([1 << 24], [256]).unwrap_err();
/// assert_eq!(error.to_string(), "grid size x is 4294967296 work-items, above the limit of 4294967295");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "crate::serde_impls::UncheckedGeometry")
)]
pub struct Geometry {
    grid: [u32; 3],
    workgroup: [u16; 3],
    dimensions: Dimensions,
}

impl Geometry {
    /// One work-item.
    pub const SINGLE: Self = Self { grid: [1; 3], workgroup: [1; 3], dimensions: Dimensions::One };

    /// A grid of `N` dimensions, counted in work-items. `N` must be 1, 2 or 3 to compile.
    ///
    /// # Errors
    /// If a size is 0, or too large for its field of the packet.
    #[inline]
    pub const fn from_work_items<const N: usize>(
        grid: [u64; N],
        workgroup: [u32; N],
    ) -> Result<Self, GeometryError> {
        let dimensions = const {
            match N {
                1 => Dimensions::One,
                2 => Dimensions::Two,
                3 => Dimensions::Three,
                _ => panic!("a grid has 1, 2 or 3 dimensions"),
            }
        };
        let (mut full_grid, mut full_workgroup) = ([1; 3], [1; 3]);
        let mut i = 0;
        while i < N {
            (full_grid[i], full_workgroup[i]) = (grid[i], workgroup[i]);
            i += 1;
        }
        Self::with_dimensions(dimensions, full_grid, full_workgroup)
    }

    /// A grid of `N` dimensions, counted in whole workgroups. `N` must be 1, 2 or 3 to compile.
    ///
    /// # Errors
    /// If a size is 0, or too large for its field of the packet, which counts work-items in 32 bits.
    #[inline]
    pub const fn from_workgroups<const N: usize>(
        count: [u32; N],
        workgroup: [u32; N],
    ) -> Result<Self, GeometryError> {
        let mut grid = [0; N];
        let mut i = 0;
        while i < N {
            grid[i] = count[i] as u64 * workgroup[i] as u64;
            i += 1;
        }
        Self::from_work_items(grid, workgroup)
    }

    /// A grid counted in work-items, whose number of dimensions is known only at run time.
    ///
    /// # Errors
    /// If a size is 0, too large for its field of the packet, or not 1 on an unused axis.
    #[inline(always)]
    pub const fn with_dimensions(
        dimensions: Dimensions,
        grid: [u64; 3],
        workgroup: [u32; 3],
    ) -> Result<Self, GeometryError> {
        let mut geometry = Self { dimensions, ..Self::SINGLE };
        let mut i = 0;
        while i < 3 {
            if let Some(error) = axis_error(dimensions, Axis::ALL[i], grid[i], workgroup[i]) {
                return Err(error);
            }
            (geometry.grid[i], geometry.workgroup[i]) = (grid[i] as u32, workgroup[i] as u16);
            i += 1;
        }
        Ok(geometry)
    }

    /// How many axes are used.
    #[inline]
    pub const fn dimensions(&self) -> Dimensions {
        self.dimensions
    }

    /// The size of the grid in work-items.
    #[inline]
    pub const fn grid_size(&self) -> [u32; 3] {
        self.grid
    }

    /// The size of a whole workgroup in work-items.
    #[inline]
    pub const fn workgroup_size(&self) -> [u16; 3] {
        self.workgroup
    }

    /// The number of workgroups along each axis, partial ones included.
    #[inline]
    pub const fn workgroup_count(&self) -> [u32; 3] {
        [self.count_along(0), self.count_along(1), self.count_along(2)]
    }

    /// The work-items in the grid, or `u64::MAX` if there are more.
    #[inline]
    pub const fn total_work_items(&self) -> u64 {
        (self.grid[0] as u64 * self.grid[1] as u64).saturating_mul(self.grid[2] as u64)
    }

    /// Walks the workgroups, x fastest.
    #[inline]
    pub const fn workgroups(&self) -> Workgroups {
        Workgroups::new(*self)
    }

    #[inline]
    const fn count_along(&self, i: usize) -> u32 {
        // The divisor is never 0; saying so keeps the panic machinery out of firmware.
        self.grid[i].div_ceil(if self.workgroup[i] == 0 { 1 } else { self.workgroup[i] as u32 })
    }
}

/// What is wrong with one axis, if anything.
#[inline]
pub(crate) const fn axis_error(
    dimensions: Dimensions,
    axis: Axis,
    grid: u64,
    workgroup: u32,
) -> Option<GeometryError> {
    Some(if workgroup == 0 {
        GeometryError::EmptyWorkgroup { axis }
    } else if workgroup > u16::MAX as u32 {
        GeometryError::WorkgroupTooLarge { axis, size: workgroup, limit: u16::MAX }
    } else if grid == 0 {
        GeometryError::EmptyGrid { axis }
    } else if grid > u32::MAX as u64 {
        GeometryError::GridTooLarge { axis, size: grid, limit: u32::MAX }
    } else if axis.index() >= dimensions as usize && (grid != 1 || workgroup != 1) {
        GeometryError::UnusedAxis { axis, grid: grid as u32, workgroup: workgroup as u16 }
    } else {
        return None;
    })
}

impl fmt::Display for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let used = self.dimensions as usize;
        write!(
            f,
            "{:?} work-items in workgroups of {:?}",
            &self.grid[..used],
            &self.workgroup[..used]
        )
    }
}
