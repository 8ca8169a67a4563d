//! Walks over a grid. They own their state, so a device can keep one and resume it.

use core::array::from_fn;
use core::iter::FusedIterator;
use core::task::Poll;

use super::Geometry;

/// Counts through a box that is not empty, x fastest.
#[derive(Clone, Debug)]
struct Odometer {
    next: Option<[u32; 3]>,
    extent: [u32; 3],
}

impl Odometer {
    #[inline]
    const fn new(extent: [u32; 3]) -> Self {
        Self { next: Some([0; 3]), extent }
    }

    #[inline]
    fn advance(&mut self) -> Option<[u32; 3]> {
        let [x, y, z] = self.next?;
        self.next = if x + 1 < self.extent[0] {
            Some([x + 1, y, z])
        } else if y + 1 < self.extent[1] {
            Some([0, y + 1, z])
        } else {
            (z + 1 < self.extent[2]).then_some([0, 0, z + 1])
        };
        Some([x, y, z])
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let [width, height, depth] = self.extent.map(u128::from);
        let left = self.next.map_or(0, |next| {
            let [x, y, z] = next.map(u128::from);
            ((depth - z) * height - y) * width - x
        });
        usize::try_from(left).map_or((usize::MAX, None), |left| (left, Some(left)))
    }
}

/// The workgroups of a grid, from [`Geometry::workgroups`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Workgroups {
    geometry: Geometry,
    ids: Odometer,
}

impl Workgroups {
    #[inline]
    pub(super) const fn new(geometry: Geometry) -> Self {
        Self { geometry, ids: Odometer::new(geometry.workgroup_count()) }
    }

    /// Calls `run` for the next workgroups, until they hold `work_items` or more, and says whether
    /// the grid is done. A workgroup that is pending ends the call, and comes first in the next.
    ///
    /// ```
    /// use core::task::Poll::{Pending, Ready};
    ///
    /// let mut grid = aql_core::Geometry::from_workgroups([3], [64])?.workgroups();
    /// let mut ids = Vec::new();
    /// let mut turn = |outcome| {
    ///     grid.run_some(128, |group| {
    ///         ids.push(group.id()[0]);
    ///         Ok::<_, ()>(outcome)
    ///     })
    /// };
    /// assert_eq!(turn(Pending), Ok(Pending));
    /// assert_eq!(turn(Ready(())), Ok(Pending));
    /// assert_eq!(turn(Ready(())), Ok(Ready(())));
    /// assert_eq!(ids, [0, 0, 1, 2]);
    /// # Ok::<(), aql_core::GeometryError>(())
    /// ```
    ///
    /// # Errors
    /// The first that `run` gives.
    #[inline]
    pub fn run_some<E>(
        &mut self,
        work_items: u64,
        mut run: impl FnMut(Workgroup) -> Result<Poll<()>, E>,
    ) -> Result<Poll<()>, E> {
        let mut left = work_items;
        while let Some(workgroup) = self.clone().next() {
            if left == 0 || run(workgroup)?.is_pending() {
                return Ok(Poll::Pending);
            }
            self.ids.advance();
            left = left.saturating_sub(workgroup.size.into_iter().map(u64::from).product());
        }
        Ok(Poll::Ready(()))
    }
}

impl Iterator for Workgroups {
    type Item = Workgroup;

    #[inline]
    fn next(&mut self) -> Option<Workgroup> {
        let id = self.ids.advance()?;
        let Geometry { grid, workgroup, .. } = self.geometry;
        let origin: [u32; 3] = from_fn(|i| id[i] * u32::from(workgroup[i]));
        let size = from_fn(|i| (grid[i] - origin[i]).min(workgroup[i].into()) as u16);
        Some(Workgroup { id, origin, size })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.ids.size_hint()
    }
}

impl FusedIterator for Workgroups {}

/// One workgroup of a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Workgroup {
    id: [u32; 3],
    origin: [u32; 3],
    size: [u16; 3],
}

impl Workgroup {
    /// Its position among the workgroups.
    #[inline]
    pub const fn id(&self) -> [u32; 3] {
        self.id
    }

    /// The global id of its first work-item.
    #[inline]
    pub const fn origin(&self) -> [u32; 3] {
        self.origin
    }

    /// Its actual size, which at the grid's far edges may be less than the dispatch's.
    #[inline]
    pub const fn size(&self) -> [u16; 3] {
        self.size
    }

    /// Walks its work-items, x fastest.
    #[inline]
    pub fn work_items(&self) -> WorkItems {
        WorkItems { origin: self.origin, ids: Odometer::new(self.size.map(u32::from)) }
    }
}

/// The work-items of a workgroup, from [`Workgroup::work_items`].
#[derive(Clone, Debug)]
#[must_use]
pub struct WorkItems {
    origin: [u32; 3],
    ids: Odometer,
}

impl Iterator for WorkItems {
    type Item = WorkItem;

    #[inline]
    fn next(&mut self) -> Option<WorkItem> {
        let local_id = self.ids.advance()?;
        Some(WorkItem { local_id, global_id: from_fn(|i| self.origin[i] + local_id[i]) })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.ids.size_hint()
    }
}

impl FusedIterator for WorkItems {}

/// One work-item of a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct WorkItem {
    local_id: [u32; 3],
    global_id: [u32; 3],
}

impl WorkItem {
    /// Its position in its workgroup.
    #[inline]
    pub const fn local_id(&self) -> [u32; 3] {
        self.local_id
    }

    /// Its position in the grid.
    #[inline]
    pub const fn global_id(&self) -> [u32; 3] {
        self.global_id
    }
}
