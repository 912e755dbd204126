//! Probes: how well one quantity can be read from a representation.

use faer::Mat;
use rand::seq::SliceRandom;
use serde::Serialize;
use unsee_kernels::{Graph, Value, formula};

use super::{auc, balanced_accuracy, deviation, r_squared, regress};
use crate::error::fail;
use crate::matrix::{beside, column_means, from_columns, from_tensor, take_rows, to_tensor};
use crate::nn::classes::{CrossEntropy, Misses, class_loss};
use crate::nn::{Examples, Layout, Loss, Mlp, Schedule, train};
use crate::run::random;
use crate::{Result, Run};

const HIDDEN: &[usize] = &[128, 128];

/// What a probe predicts, for each row.
pub(crate) enum Target {
    /// A class, and how many there are.
    Class(Vec<usize>, usize),
    /// A number of about unit scale.
    Number(Vec<f64>),
}

/// The rows on which a probe is trained, stopped and judged.
pub(crate) struct ProbeRows {
    pub training: Vec<usize>,
    pub stopping: Vec<usize>,
    pub test: Vec<usize>,
}

impl ProbeRows {
    pub fn are_enough(&self, fewest_test_rows: usize) -> bool {
        !self.training.is_empty() && !self.stopping.is_empty() && self.test.len() >= fewest_test_rows
    }
}

/// The balanced accuracy or R² of two probes, on rows that neither has seen.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct ProbeScores {
    /// Logistic or least-squares regression.
    pub linear: f64,
    /// A multilayer perceptron.
    pub mlp: f64,
}

impl ProbeScores {
    /// The better of the two.
    pub fn best(self) -> f64 {
        self.linear.max(self.mlp)
    }
}

pub(crate) fn probe(x: &Mat<f64>, target: &Target, rows: &ProbeRows, run: &Run) -> Result<ProbeScores> {
    let x = standardised(x);
    let linear = match target {
        Target::Class(..) => learn(&x, target, &[], 2e-2, rows, run)?,
        Target::Number(y) => {
            take_rows(&regress(&x, &from_columns(y.len(), &[y]), &rows.training), &rows.test)
        }
    };
    let mlp = learn(&x, target, HIDDEN, 1e-2, rows, run)?;
    Ok(ProbeScores { linear: target.judge(&linear, &rows.test), mlp: target.judge(&mlp, &rows.test) })
}

/// An MLP's estimate of the mean of `y` at each row of `x`. Both are of about unit scale.
pub(crate) fn predict(
    x: &Mat<f64>,
    y: &[f64],
    [training, stopping]: [&[usize]; 2],
    run: &Run,
) -> Result<Vec<f64>> {
    let centre = super::mean(&training.iter().map(|&row| y[row]).collect::<Vec<_>>());
    let rows =
        ProbeRows { training: training.into(), stopping: stopping.into(), test: (0..y.len()).collect() };
    let outputs =
        learn(x, &Target::Number(y.iter().map(|y| y - centre).collect()), HIDDEN, 1e-2, &rows, run)?;
    Ok(outputs.col(0).iter().map(|output| output + centre).collect())
}

/// How well `y` can be read from these columns, whose rows are in random order. If it `are_classes`, those are
/// whole numbers from 0. The probes learn from 60% of the rows, are stopped on 10%, and are judged on the rest.
pub fn probes(columns: &[Vec<f64>], y: &[f64], are_classes: bool, run: &Run) -> Result<ProbeScores> {
    let is_class = |y: &f64| y.fract() == 0. && (0. ..1000.).contains(y);
    if y.len() < 20
        || columns.iter().any(|column| column.len() != y.len())
        || are_classes && !y.iter().all(is_class)
    {
        fail!(Table, "probes need columns of one length, at least 20 rows, and classes from 0 to 999");
    }
    let [training, stopping, test] =
        [0..6, 6..7, 7..10].map(|tenths| (y.len() * tenths.start / 10..y.len() * tenths.end / 10).collect());
    let target = if are_classes {
        Target::Class(
            y.iter().map(|&class| class as usize).collect(),
            y.iter().fold(0f64, |most, &y| most.max(y)) as usize + 1,
        )
    } else {
        Target::Number(standardised(&from_columns(y.len(), &[y])).col_as_slice(0).into())
    };
    probe(&from_columns(y.len(), columns), &target, &ProbeRows { training, stopping, test }, &run.silent())
}

/// How well an MLP tells two samples apart, each given as its columns: the AUC on a half of each that it has
/// not seen, where 0.5 means not at all.
pub fn two_sample_auc(first: &[Vec<f64>], second: &[Vec<f64>], run: &Run) -> Result<f64> {
    let is_table = |columns: &[Vec<f64>]| {
        columns.len() == first.len()
            && columns.first().is_some_and(|column| column.len() >= 20)
            && columns
                .iter()
                .all(|column| column.len() == columns[0].len() && column.iter().all(|x| x.is_finite()))
    };
    if !is_table(first) || !is_table(second) {
        fail!(Table, "two samples need the same columns, each with at least 20 finite numbers");
    }
    let both: Vec<_> = first.iter().zip(second).map(|(a, b)| [&a[..], b].concat()).collect();
    let (count, is_second) = (both[0].len(), |row: usize| row >= first[0].len());
    let mut order: Vec<_> = (0..count).collect();
    order.shuffle(&mut run.rng(random::TWO_SAMPLE_TEST));
    let [training, stopping, test] =
        [0..count * 2 / 5, count * 2 / 5..count / 2, count / 2..count].map(|part| order[part].to_vec());
    let (rows, target) = (
        ProbeRows { training, stopping, test },
        Target::Class((0..count).map(|row| is_second(row).into()).collect(), 2),
    );
    let logits = learn(&standardised(&from_columns(count, &both)), &target, HIDDEN, 1e-2, &rows, run)?;
    let of = |class| {
        let own = rows.test.iter().enumerate().filter(|&(_, &row)| is_second(row) == class);
        own.map(|(i, _)| logits[(i, 1)] - logits[(i, 0)]).collect::<Vec<_>>()
    };
    Ok(auc(&of(true), &of(false)))
}

fn standardised(x: &Mat<f64>) -> Mat<f64> {
    let means = column_means(x.as_ref());
    let scales: Vec<_> = (0..x.ncols()).map(|j| deviation(x.col_as_slice(j)).max(1e-12).recip()).collect();
    Mat::from_fn(x.nrows(), x.ncols(), |i, j| (x[(i, j)] - means[j]) * scales[j])
}

/// Trains a network, and gives its outputs on the test rows.
fn learn(
    x: &Mat<f64>,
    target: &Target,
    hidden: &[usize],
    rate: f64,
    rows: &ProbeRows,
    run: &Run,
) -> Result<Mat<f64>> {
    let answers = target.answers(&rows.training);
    let mut layout = Layout::default();
    let mlp = Mlp::new(&mut layout, "probe", x.ncols(), hidden, answers.ncols());
    let weights = layout.initialise(&mut run.rng(random::WEIGHTS))?;

    let network = |head: &dyn Fn(&mut Graph, Value, Value) -> Value| {
        let (mut graph, [input, answer]) = Graph::new([x.ncols(), answers.ncols()]);
        let output = mlp.apply(&mut graph, input);
        let result = head(&mut graph, output, answer);
        graph.finish(result)
    };
    let loss = match target {
        Target::Number(_) => {
            Loss::new(network(&|graph, output, answer| graph.map(SquaredError, [output, answer])[0]))
        }
        // A probe that finds a faint leak grows too sure of itself, so its cross-entropy rises while its
        // accuracy does. Stopping on the cross-entropy would hide the leak.
        Target::Class(..) => Loss {
            validation: network(&|graph, logits, answer| class_loss(graph, Misses, logits, answer)),
            ..Loss::new(network(&|graph, logits, answer| class_loss(graph, CrossEntropy, logits, answer)))
        },
    };
    let both = beside(x.as_ref(), answers.as_ref());
    let part = |rows| to_tensor(take_rows(&both, rows).as_ref());
    let examples = Examples { training: part(&rows.training)?, validation: part(&rows.stopping)? };
    let steps = (rows.training.len() / 4).clamp(300, if hidden.is_empty() { 600 } else { 1200 });
    let schedule = Schedule { steps, batch: 256, learning_rate: rate, weight_decay: 0.3 };
    train(&loss, &weights.flat, &examples, schedule, run)?;
    from_tensor(&network(&|_, output, _| output).apply(&weights.flat, &part(&rows.test)?)?)
}

formula!(SquaredError: 2 -> 1 = |a, b| [(a - b) * (a - b)]);

impl Target {
    /// What the loss compares outputs with. Classes are one-hot, weighted so that each counts the same.
    fn answers(&self, training: &[usize]) -> Mat<f64> {
        match self {
            Self::Number(y) => from_columns(y.len(), &[y]),
            Self::Class(y, classes) => {
                let mut counts = vec![0.; *classes];
                training.iter().for_each(|&row| counts[y[row]] += 1.);
                let weight = |class: usize| training.len() as f64 / f64::max(counts[class], 1.);
                Mat::from_fn(y.len(), *classes, |i, class| if y[i] == class { weight(class) } else { 0. })
            }
        }
    }

    /// Returns the R² or the balanced accuracy of `outputs`, which has one row for each `test` row.
    pub fn judge(&self, outputs: &Mat<f64>, test: &[usize]) -> f64 {
        match self {
            Self::Number(y) => {
                r_squared(&test.iter().map(|&row| y[row]).collect::<Vec<_>>(), outputs.col_as_slice(0))
            }
            Self::Class(y, classes) => {
                let likeliest =
                    |i| (0..*classes).max_by(|&a, &b| outputs[(i, a)].total_cmp(&outputs[(i, b)]));
                let guesses: Vec<_> = (0..test.len()).filter_map(likeliest).collect();
                balanced_accuracy(&test.iter().map(|&row| y[row]).collect::<Vec<_>>(), &guesses)
            }
        }
    }
}
