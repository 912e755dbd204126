//! Which arrays are images, and Arrow's `arrow.fixed_shape_tensor` metadata that says so.

use std::fmt;

use arrow::datatypes::{DataType, Field};
use serde::Deserialize;

use super::ImageShape;

const EXTENSION: &str = "arrow.fixed_shape_tensor";
/// Narrower arrays are lists of records, such as a jet's particles with their four momenta.
const SHORTEST_SIDE: usize = 8;

#[derive(Deserialize)]
struct Metadata {
    shape: Vec<usize>,
    dim_names: Option<Vec<String>>,
    /// The stored axis behind each axis that the user sees.
    permutation: Option<Vec<usize>>,
}

/// How an image lies in a list.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Tensor {
    pub shape: ImageShape,
    /// The stored axes that are height, width and channels. Without an axis of channels, that is 2.
    order: [usize; 3],
}

impl Tensor {
    pub fn channels_last(shape: ImageShape) -> Self {
        Self { shape, order: [0, 1, 2] }
    }

    fn new(axes: &[usize], order: [usize; 3]) -> Option<Self> {
        let is_order = (0..3).all(|axis| order.contains(&axis));
        let [height, width, channels] = order.map(|axis| axes.get(axis).copied().unwrap_or(1));
        let tensor = Self { shape: ImageShape { height, width, channels }, order };
        (is_order && matches!(axes.len(), 2 | 3) && !axes.contains(&0)).then_some(tensor)
    }

    /// The likelier reading of axes that are known to be an image's.
    pub fn known(axes: &[usize]) -> Option<Self> {
        Self::new(axes, likelier_order(axes))
    }

    /// The same for axes that may be anything.
    pub fn guess(axes: &[u64]) -> Option<Self> {
        Self::known(&axes.iter().map(|&axis| axis as usize).collect::<Vec<_>>()).filter(Self::is_wide)
    }

    fn is_wide(&self) -> bool {
        self.shape.height.min(self.shape.width) >= SHORTEST_SIDE
    }

    /// What a column's metadata describe, if that is an image and agrees with its type.
    pub fn of(field: &Field) -> Option<Self> {
        let text =
            field.extension_type_metadata().filter(|_| field.extension_type_name() == Some(EXTENSION))?;
        let Metadata { shape: axes, dim_names, permutation } = serde_json::from_str(text).ok()?;
        let tensor = match dim_names.and_then(|names| named_order(&names)) {
            Some(order) => Self::new(&axes, order),
            None => {
                // pyarrow writes a rotation backwards. Either way round, it only moves the channels.
                let is_rotation = |order: &Vec<usize>| matches!(order[..], [1, 2, 0] | [2, 0, 1]);
                let stored = permutation
                    .filter(|order| !is_rotation(order))
                    .unwrap_or_else(|| (0..axes.len()).collect());
                let seen: Option<Vec<_>> = stored.iter().map(|&axis| axes.get(axis).copied()).collect();
                let order = likelier_order(&seen?).map(|axis| stored.get(axis).copied().unwrap_or(axis));
                Self::new(&axes, order).filter(Self::is_wide)
            }
        };
        tensor.filter(|tensor| tensor.fits(field))
    }

    fn fits(&self, field: &Field) -> bool {
        matches!(field.data_type(), DataType::FixedSizeList(item, length)
            if item.data_type().is_numeric() && usize::try_from(*length) == Ok(self.shape.values()))
    }

    /// The lengths and names of the stored axes.
    fn axes(&self) -> ([usize; 3], [&'static str; 3]) {
        let ImageShape { height, width, channels } = self.shape;
        let (mut lengths, mut names) = ([1; 3], [""; 3]);
        for (axis, described) in self.order.into_iter().zip([(height, "H"), (width, "W"), (channels, "C")]) {
            (lengths[axis], names[axis]) = described;
        }
        (lengths, names)
    }

    /// How far apart the values lie along height, width and channels.
    pub fn strides(&self) -> [usize; 3] {
        let (lengths, _) = self.axes();
        self.order.map(|axis| lengths[axis + 1..].iter().product())
    }

    /// `field` with this as its metadata, if it is a list of so many numbers.
    pub fn mark(&self, field: Field) -> Field {
        if !self.fits(&field) {
            return field;
        }
        let (shape, names) = self.axes();
        let metadata = serde_json::json!({ "shape": shape, "dim_names": names }).to_string();
        field.with_metadata([("ARROW:extension:name", EXTENSION), ("ARROW:extension:metadata", &metadata)])
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} stored as {}", self.shape, self.axes().1.concat())
    }
}

/// Channels are the end axis that leaves a square, or else the shorter end, or else the last.
fn likelier_order(axes: &[usize]) -> [usize; 3] {
    match *axes {
        [first, middle, last] if first != middle && (middle == last || first < last) => [1, 2, 0],
        _ => [0, 1, 2],
    }
}

/// The order that names such as `C`, `H`, `W` or `height`, `width` state.
fn named_order(names: &[String]) -> Option<[usize; 3]> {
    let find = |words: [&str; 2]| {
        names.iter().position(|name| words.iter().any(|word| name.eq_ignore_ascii_case(word)))
    };
    let (height, width) = (find(["h", "height"])?, find(["w", "width"])?);
    Some([height, width, (0..3).find(|&axis| axis != height && axis != width)?])
}
