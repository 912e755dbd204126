//! A program under construction: its memory, and its steps forward and back.

use std::collections::HashMap;
use std::mem::{replace, take};

use candle_core::{Result, bail};

use super::program::ARGUMENTS;
use super::{Loaded, Machine, Precision, Program, Step};

/// Every block starts at a multiple of this, as tensor cores want.
const ALIGNMENT: usize = 64;
/// A place has its region in the bits from here on. A plain number has none.
const REGION_BITS: u32 = 56;

/// The parts of the memory. They are put end to end once their sizes are known.
#[derive(Clone, Copy)]
enum Region {
    Constants = 1,
    /// The weights, and then what the network computes.
    Values,
    Gradients,
    /// What one operation works in.
    Scratch,
    /// What has no gradient, and outlasts an operation.
    State,
}

/// A place in the memory.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) struct At(pub(super) usize);

impl At {
    fn start_of(region: Region) -> Self {
        Self((region as usize) << REGION_BITS)
    }

    /// The place of the gradient by this value or weight.
    pub fn by(self) -> Self {
        Self(self.0 + (1 << REGION_BITS))
    }
}

impl std::ops::Add<usize> for At {
    type Output = Self;

    fn add(self, offset: usize) -> Self {
        Self(self.0 + offset)
    }
}

/// A kernel sees a place as a `float*`, and a number as an `int`.
pub(crate) type Argument = (String, usize);

impl From<At> for usize {
    fn from(place: At) -> Self {
        place.0
    }
}

/// Launches so many threads of some C, which knows each argument by its name here.
macro_rules! launch {
    ($plan:expr, $threads:expr, [$($name:ident $(= $value:expr)?),*], $body:expr) => {{
        let arguments = $crate::gpu::launch!(@arguments $($name $(= $value)?),*);
        $plan.launch($threads, arguments, $body)
    }};
    (@arguments $($name:ident $(= $value:expr)?),*) => {
        vec![$((stringify!($name).to_owned(), usize::from($crate::gpu::launch!(@value $name $($value)?)))),*]
    };
    (@value $name:ident $value:expr) => { $value };
    (@value $name:ident) => { $name };
}
pub(crate) use launch;

pub(crate) struct Plan {
    pub rows: usize,
    pub precision: Precision,
    /// Where the weights start.
    pub weights: At,
    is_training: bool,
    constants: Vec<f32>,
    /// By region.
    sizes: [usize; 6],
    scratch_in_use: usize,
    /// Each one's index.
    kernels: HashMap<String, usize>,
    steps: Vec<Step>,
    /// The backward steps of each operation.
    backward: Vec<Vec<Step>>,
}

/// A loaded [`Plan`].
pub(super) struct Ready {
    pub loaded: Box<dyn Loaded>,
    starts: [usize; 6],
}

fn resolve(starts: &[usize; 6], place: usize) -> usize {
    starts[place >> REGION_BITS] + place % (1 << REGION_BITS)
}

impl Ready {
    pub fn write(&mut self, at: At, numbers: &[f32]) -> Result<()> {
        self.loaded.write(resolve(&self.starts, at.0), numbers)
    }

    pub fn read(&mut self, at: At, numbers: &mut [f32]) -> Result<()> {
        self.loaded.read(resolve(&self.starts, at.0), numbers)
    }
}

impl Plan {
    pub(super) fn new([rows, weights]: [usize; 2], precision: Precision, is_training: bool) -> Self {
        let mut plan = Self {
            rows,
            precision,
            weights: At::start_of(Region::Values),
            is_training,
            constants: Vec::new(),
            sizes: [0; 6],
            scratch_in_use: 0,
            kernels: HashMap::new(),
            steps: Vec::new(),
            backward: Vec::new(),
        };
        plan.values(weights);
        plan.constants(vec![1.; rows]);
        plan
    }

    fn allocate(&mut self, region: Region, count: usize) -> At {
        let size = &mut self.sizes[region as usize];
        At::start_of(region) + replace(size, (*size + count).next_multiple_of(ALIGNMENT))
    }

    /// Room for numbers that have a gradient. They are zero until they are written.
    pub fn values(&mut self, count: usize) -> At {
        self.allocate(Region::Values, count)
    }

    /// Room for numbers that have none.
    pub fn state(&mut self, count: usize) -> At {
        self.allocate(Region::State, count)
    }

    /// Room that is lent until the next [`operation`](Self::operation) or [`backward`](Self::backward).
    pub fn scratch(&mut self, count: usize) -> At {
        let start = self.scratch_in_use;
        self.scratch_in_use = (start + count).next_multiple_of(ALIGNMENT);
        self.sizes[Region::Scratch as usize] = self.sizes[Region::Scratch as usize].max(self.scratch_in_use);
        At::start_of(Region::Scratch) + start
    }

    pub fn constants(&mut self, numbers: impl IntoIterator<Item = f32>) -> At {
        let start = self.constants.len();
        self.constants.extend(numbers);
        self.sizes[Region::Constants as usize] = self.constants.len().next_multiple_of(ALIGNMENT);
        At::start_of(Region::Constants) + start
    }

    /// A one for each row.
    pub fn ones(&self) -> At {
        At::start_of(Region::Constants)
    }

    /// The places of all values so far, with the weights.
    pub(super) fn value_count(&self) -> usize {
        self.sizes[Region::Values as usize]
    }

    /// Starts the forward steps of an operation.
    pub fn operation(&mut self) -> &mut Self {
        self.scratch_in_use = 0;
        self
    }

    /// In training, the steps that `add` adds come after those of all later calls.
    pub fn backward(&mut self, add: impl FnOnce(&mut Self)) {
        if self.is_training {
            let forward = take(&mut self.steps);
            add(self.operation());
            self.backward.push(replace(&mut self.steps, forward));
        }
    }

    /// Takes out all steps so far: those forward, and those back.
    pub(super) fn take_steps(&mut self) -> [Vec<Step>; 2] {
        [take(&mut self.steps), self.backward.drain(..).rev().flatten().collect()]
    }

    pub fn extend(&mut self, steps: impl IntoIterator<Item = Step>) {
        self.steps.extend(steps);
    }

    /// See [`launch!`]. Sizes are arguments and not source, so that few kernels are compiled.
    pub fn launch(&mut self, threads: usize, arguments: Vec<Argument>, body: &str) {
        if threads == 0 {
            return;
        }
        let (mut numbers, mut source) = (Box::new([0; ARGUMENTS]), String::new());
        numbers[0] = threads;
        for (index, (name, value)) in (2..).zip(arguments) {
            numbers[index] = value;
            source += &match value >> REGION_BITS {
                0 => format!("int {name} = a.v[{index}];\n"),
                _ => format!("float* {name} = m + a.v[{index}];\n"),
            };
        }
        let count = self.kernels.len();
        self.steps.push(Step::Launch(*self.kernels.entry(source + body).or_insert(count), numbers));
    }

    pub(super) fn load(mut self, machine: &dyn Machine) -> Result<Ready> {
        let values = self.value_count();
        if values.max(self.sizes[Region::Scratch as usize]) > i32::MAX as usize {
            bail!(
                "one row of this network takes more than 8 GB, which is the limit on a GPU; use the device cpu"
            );
        }
        self.sizes[Region::Gradients as usize] = if self.is_training { values } else { 0 };
        let starts: [_; 6] = std::array::from_fn(|region| self.sizes[..region].iter().sum());
        for step in &mut self.steps {
            let places = match step {
                Step::Launch(_, arguments) => {
                    arguments[1] = values;
                    &mut arguments[..]
                }
                Step::Multiply(product) => &mut product.places,
                Step::Convolve(convolution) => &mut convolution.places,
            };
            places.iter_mut().for_each(|place| *place = resolve(&starts, *place));
        }
        let mut kernels = vec![String::new(); self.kernels.len()];
        self.kernels.into_iter().for_each(|(source, index)| kernels[index] = source);
        let (places, steps, precision) = (self.sizes.iter().sum(), self.steps, self.precision);
        let mut ready =
            Ready { loaded: machine.load(Program { places, kernels, steps, precision })?, starts };
        ready.write(At::start_of(Region::Constants), &self.constants)?;
        Ok(ready)
    }
}
