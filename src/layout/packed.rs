//! Planes in one block of memory.

use std::ops::Range;

use super::{MAX_PLANE_BYTES, Plane, PlaneShape, SampleType};

/// The size of planes that lie back to back with no padding.
pub fn packed_bytes(shapes: &[PlaneShape]) -> usize {
    shapes.iter().map(|shape| shape.bytes()).sum()
}

/// Planes one after another with aligned rows, each starting on a 256-byte boundary.
pub struct Stack {
    /// Each one's `data` is its offset in the block.
    pub planes: Vec<Plane<usize>>,
    pub bytes: usize,
}

impl Stack {
    pub fn new(shapes: &[PlaneShape]) -> Self {
        let mut end = 0_usize;
        let place = |shape: &PlaneShape| {
            let plane = Plane { data: end.next_multiple_of(256), stride: shape.aligned_stride() };
            end = plane.data + plane.stride * shape.rows;
            plane
        };
        Self { planes: shapes.iter().map(place).collect(), bytes: end }
    }

    /// The planes, when the first is at that address.
    pub fn at(&self, start: u64) -> Vec<Plane<u64>> {
        let locate =
            |plane: &Plane<usize>| Plane { data: start + plane.data as u64, stride: plane.stride };
        self.planes.iter().map(locate).collect()
    }
}

/// A frame or an array in memory of its own, laid out as a [`Stack`], so that it uploads in one piece.
pub struct PackedPlanes {
    bytes: Vec<u8>,
    shapes: Vec<PlaneShape>,
    offsets: Vec<Plane<usize>>,
}

impl PackedPlanes {
    pub fn zeroed(shapes: &[PlaneShape]) -> Self {
        let Stack { planes, bytes } = Stack::new(shapes);
        Self { bytes: vec![0; bytes], shapes: shapes.into(), offsets: planes }
    }

    /// `None` unless the bytes are one or more whole samples, under 2 GiB.
    pub fn array(bytes: Vec<u8>, sample_type: SampleType) -> Option<Self> {
        let row_bytes = sample_type.bytes();
        let is_whole =
            (1..=MAX_PLANE_BYTES).contains(&bytes.len()) && bytes.len().is_multiple_of(row_bytes);
        let shapes = vec![PlaneShape { row_bytes, rows: bytes.len() / row_bytes }];
        is_whole.then(|| Self {
            bytes,
            shapes,
            offsets: vec![Plane { data: 0, stride: row_bytes }],
        })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    pub fn shapes(&self) -> &[PlaneShape] {
        &self.shapes
    }

    pub fn offset(&self, plane: usize) -> Plane<usize> {
        self.offsets[plane]
    }

    fn row_range(&self, plane: usize, row: usize) -> Range<usize> {
        let start = self.offsets[plane].data + row * self.offsets[plane].stride;
        start..start + self.shapes[plane].row_bytes
    }

    pub fn row(&self, plane: usize, row: usize) -> &[u8] {
        &self.bytes[self.row_range(plane, row)]
    }

    pub fn row_mut(&mut self, plane: usize, row: usize) -> &mut [u8] {
        let range = self.row_range(plane, row);
        &mut self.bytes[range]
    }
}
