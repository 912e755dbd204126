//! The laws of a flow, for every kind of layer, with and without a context.

use std::sync::LazyLock;

use faer::Mat;
use rayon::prelude::*;
use unsee::candle::{Device, Tensor};
use unsee::flow::{Description, Flow, FlowShape};
use unsee::nn::{Examples, Schedule};
use unsee::stats::mean;
use unsee::{Result, Run};

use crate::tables::{normal, rms_difference};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Rows and noise stand one to one.
    Bijection,
    /// Exact, but it drops a discrete choice.
    Symmetric,
    Bound,
}
use Kind::*;

/// In these, `NET` is a small network, and `GAUSS` a Gaussian of one.
const CASES: &[(Kind, usize, &str)] = &[
    (Bijection, 1, "couplings: {count: 2, NET}"),
    (Bijection, 2, "affine: {passive: 1, NET}"),
    (Bijection, 3, "couplings: {count: 3, NET}"),
    (Bijection, 1, "autoregressive: {NET}"),
    (Bijection, 3, "repeat: {times: 2, layers: [autoregressive: {NET}, reverse]}"),
    (Bijection, 3, "autoregressive: {map: affine, hidden: []}"),
    (Bijection, 20, "autoregressive: {map: affine, hidden: [7, 30]}"),
    (Bijection, 3, "act_norm, plu, activation: {bins: 4}, lu, shuffle"),
    (Bijection, 3, "permutation: [2, 0, 1], slice: {kept: 1, decoder: [couplings: {count: 2, NET}]}"),
    (Bijection, 3, "coupling_funnel: {kept: 2, NET, decoder: GAUSS}, funnel: {kept: 1, decoder: GAUSS}"),
    (Bijection, 3, "autoregressive_funnel: {kept: 2, NET, decoder: GAUSS}"),
    (Bijection, 3, "linear_funnel: {kept: 2, decoder: GAUSS}, activation: {}"),
    (
        Bijection,
        4,
        "image: {height: 2, width: 2}, convolutional_funnel: {decoder: GAUSS}, spline: {passive: 0}",
    ),
    (Bijection, 4, "image: {height: 2, width: 1}, spline: {passive: 0, NET}, act_norm, lu, activation: {}"),
    (
        Bijection,
        16,
        "image: {height: 4, width: 4}, squeeze, act_norm, plu, couplings: {count: 2, hidden: [8, 8, 8]}, \
         affine: {passive: 1, NET}, unsqueeze, flatten, linear_funnel: {kept: 3, decoder: GAUSS}",
    ),
    (
        Bijection,
        16,
        "image: {height: 2, width: 4}, autoregressive: {NET}, \
         convolutional_funnel: {decoder: [act_norm, activation: {}, lu, autoregressive: {NET}]}",
    ),
    (Symmetric, 2, "abs, act_norm, couplings: {count: 2, NET}"),
    (Symmetric, 3, "sort, act_norm, couplings: {count: 2, NET}"),
    (Symmetric, 4, "max: {size: 2, decoder: GAUSS}, act_norm"),
    (Symmetric, 3, "max: {size: 3, decoder: GAUSS}, act_norm"),
    (Symmetric, 4, "image: {height: 2, width: 1}, sort, act_norm"),
    (Symmetric, 4, "image: {height: 2, width: 1}, max: {size: 2, decoder: GAUSS}, act_norm"),
    (Bound, 2, "augment: {added: 1}, couplings: {count: 2, NET}"),
    (Bound, 2, "widening_funnel: {added: 2, encoder: GAUSS}, activation: {}"),
    (Bound, 2, "vae: {latent: 1, encoder: [lu, autoregressive: {NET}], decoder: GAUSS}"),
    (Bound, 2, "funnel: {kept: 1, decoder: [augment: {added: 1}, couplings: {count: 2, NET}]}"),
    (Bound, 2, "image: {height: 1, width: 2}, pad, squeeze, act_norm, lu"),
];

struct Case {
    kind: Kind,
    name: String,
    flow: Flow,
    features: usize,
    context: usize,
}

fn tensor(rows: usize, columns: usize, value: impl Fn(usize, usize) -> f64) -> Tensor {
    let numbers = (0..rows * columns).map(|cell| value(cell / columns, cell % columns) as f32);
    Tensor::from_vec(numbers.collect(), (rows, columns), &Device::Cpu).unwrap()
}

fn numbers(tensor: &Tensor) -> Vec<f64> {
    tensor.flatten_all().unwrap().to_vec1::<f32>().unwrap().into_iter().map(f64::from).collect()
}

/// Each column bends with the next, and the last is the context.
fn bent(rows: usize, width: usize) -> Tensor {
    let noise = normal("bent", rows * (width + 1));
    tensor(rows, width, |i, j| {
        0.6 * noise[i * (width + 1) + j] + (1.5 * noise[i * (width + 1) + j + 1]).sin()
    })
}

fn shape(features: usize, context: usize, layers: &str) -> Result<FlowShape> {
    let layers = layers.replace("GAUSS", "[affine: {passive: 0, NET}]").replace("NET", "hidden: [16]");
    Ok(FlowShape { features, context, layers: format!("layers: [{layers}]").parse::<Description>()?.layers })
}

fn untrained(features: usize, context: usize, layers: &str) -> Result<Flow> {
    Flow::new(shape(features, context, layers)?, &mut Run::default().rng("flow"))
}

fn trained(mut flow: Flow, rows: &Tensor, steps: usize) -> Flow {
    let examples = Examples { training: rows.clone(), validation: rows.narrow(0, 0, 500).unwrap() };
    let schedule = Schedule { steps, batch: 128, learning_rate: 1e-2, weight_decay: 0.01 };
    let curve = flow.fit(&examples, schedule, &Run::default()).unwrap().curve;
    assert!(curve[curve.len() - 1].validation < curve[0].validation, "{:?} did not learn", flow.shape());
    flow
}

/// Each case, trained until it is far from the identity.
static TRAINED: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let cases =
        CASES.iter().flat_map(|case| [(case, 0), (case, 1)]).map(|(&(kind, features, layers), context)| {
            let flow =
                trained(untrained(features, context, layers).unwrap(), &bent(3000, features + context), 80);
            Case { kind, name: format!("{layers} (context {context})"), flow, features, context }
        });
    cases.collect()
});

fn log_normal(values: &[f64], deviation: f64) -> f64 {
    values
        .iter()
        .map(|x| -0.5 * (x / deviation).powi(2) - deviation.ln() - 0.5 * std::f64::consts::TAU.ln())
        .sum()
}

#[test]
fn every_flow_knows_whether_it_is_exact() {
    for Case { kind, name, flow, .. } in &*TRAINED {
        assert_eq!(flow.is_exact(), *kind != Bound, "{name}");
    }
}

#[test]
fn every_flow_is_the_same_on_every_device() -> Result<()> {
    let pools = crate::devices::others();
    for &Case { ref name, ref flow, features, context, .. } in TRAINED.iter().filter(|case| case.context > 0)
    {
        let rows = bent(20, features + context);
        let results = || {
            let noise = Tensor::cat(&[flow.to_noise(&rows)?, rows.narrow(1, features, context)?], 1)?;
            let schedule = Schedule { steps: 4, batch: 10, learning_rate: 1e-3, weight_decay: 0.01 };
            let examples = Examples { training: rows.clone(), validation: rows.clone() };
            let mut new = Flow::new(flow.shape().clone(), &mut Run::default().rng("flow"))?;
            let losses = new.fit(&examples, schedule, &Run::default())?.curve[0];
            let tensors = [flow.log_density(&rows)?, flow.to_data(&noise)?];
            Ok::<_, unsee::Error>(
                [numbers(&tensors[0]), numbers(&tensors[1]), vec![losses.training, losses.validation]]
                    .concat(),
            )
        };
        let expected = results()?;
        for pool in &pools {
            let error = rms_difference(&pool.install(results)?, &expected);
            assert!(error < 1e-3, "{name} is off by {error}");
        }
    }
    Ok(())
}

#[test]
fn every_flow_inverts() -> Result<()> {
    for &Case { ref name, ref flow, features, context, .. } in &*TRAINED {
        let rows = (bent(500, features + context) * 1.5)?;
        let noise = Tensor::cat(&[flow.to_noise(&rows)?, rows.narrow(1, features, context)?], 1)?;
        let error: f32 =
            (flow.to_data(&noise)? - rows.narrow(1, 0, features)?)?.abs()?.max_all()?.to_scalar()?;
        assert!(error < 2e-3, "{name} is off by {error}");
    }
    Ok(())
}

#[test]
fn every_bijection_has_the_jacobian_that_it_reports() -> Result<()> {
    const STEP: f64 = 1e-3;
    for &Case { ref name, ref flow, features, context, .. } in
        TRAINED.iter().filter(|case| case.kind == Bijection)
    {
        let row = bent(1, features + context);
        let (point, noise) = (numbers(&row), numbers(&flow.to_noise(&row)?));
        let moved = |step| {
            let rows = tensor(features, features + context, |i, j| point[j] + f64::from(i == j) * step);
            flow.to_noise(&rows).map(|noise| numbers(&noise))
        };
        let (ahead, behind) = (moved(STEP)?, moved(-STEP)?);
        let slope = |i, j| (ahead[i * features + j] - behind[i * features + j]) / (2. * STEP);
        let expected =
            log_normal(&noise, 1.) + Mat::from_fn(features, features, slope).determinant().abs().ln();
        let found = numbers(&flow.log_density(&row)?)[0];
        assert!((found - expected).abs() < 0.01, "{name}: {found} against {expected}");
    }
    Ok(())
}

/// By importance sampling. One sample of a bound is an unbiased estimate of the density, so this holds for all.
#[test]
fn every_flow_sums_to_one_and_samples_its_own_density() {
    const ROWS: usize = 200_000;
    const SPREAD: f64 = 1.6;
    let small: Vec<_> = TRAINED.iter().filter(|case| case.features <= 4).collect();
    small.par_iter().for_each(|&&Case { ref name, ref flow, features, context, .. }| {
        let points: Vec<_> = normal("points", ROWS * features).iter().map(|x| x * SPREAD).collect();
        let rows =
            tensor(
                ROWS,
                features + context,
                |i, j| if j < features { points[i * features + j] } else { 0.7 },
            );
        let samples =
            flow.sample(&rows.narrow(1, features, context).unwrap(), &mut Run::default().rng("samples"));
        let (samples, log_densities) =
            (numbers(&samples.unwrap()), numbers(&flow.log_density(&rows).unwrap()));
        let functions: [fn(&[f64]) -> f64; 4] =
            [|_| 1., |x| x[0].tanh(), |x| x[x.len() - 1].cos(), |x| (x[0] * x[x.len() - 1]).tanh()];
        for (index, function) in functions.into_iter().enumerate() {
            let weighted = points.chunks(features).zip(&log_densities);
            let weighted =
                weighted.map(|(x, log_density)| function(x) * (log_density - log_normal(x, SPREAD)).exp());
            let integral = mean(&weighted.collect::<Vec<_>>());
            let sampled = mean(&samples.chunks(features).map(function).collect::<Vec<_>>());
            assert!(
                (integral - sampled).abs() < 0.025,
                "{name}, function {index}: {integral} against {sampled}"
            );
        }
    });
}

#[test]
fn every_flow_gives_the_same_bits_alone_and_after_a_reload() -> Result<()> {
    for &Case { ref name, ref flow, features, context, .. } in &*TRAINED {
        let (rows, json) = (bent(100, features + context), serde_json::to_string(flow).unwrap());
        let alone = serde_json::from_str::<Flow>(&json).unwrap().terms(&rows.narrow(0, 70, 1)?, 3)?;
        assert_eq!(numbers(&alone), numbers(&flow.terms(&rows, 3)?.get(70)?), "{name}");
    }
    Ok(())
}

#[test]
fn draws_that_share_a_wide_context_are_those_of_its_copies() -> Result<()> {
    let (rows, rng) = (bent(500, 3 + 60), || Run::default().rng("samples"));
    let contexts = rows.narrow(0, 0, 5)?.narrow(1, 3, 60)?.contiguous()?;
    let copies =
        contexts.index_select(&Tensor::from_iter((0..150u32).map(|draw| draw / 30), &Device::Cpu)?, 0)?;
    for layers in [
        "affine: {passive: 0, NET}, autoregressive: {NET}, reverse, autoregressive: {map: affine, hidden: []}",
        "act_norm, spline: {passive: 0, NET}",
        "autoregressive: {NET}, couplings: {count: 2, NET}",
    ] {
        let flow = trained(untrained(3, 60, layers)?, &rows, 40);
        let shared = flow.sample_each(&contexts, 30, &mut rng())?;
        assert_eq!(numbers(&shared), numbers(&flow.sample(&copies, &mut rng())?), "{layers}");
    }
    Ok(())
}

#[test]
fn every_flow_uses_its_context() -> Result<()> {
    for &Case { ref name, ref flow, features, .. } in TRAINED.iter().filter(|case| case.context > 0) {
        let at = |context| {
            flow.log_density(&tensor(1, features + 1, |_, j| {
                if j < features { 0.3 * j as f64 + 0.1 } else { context }
            }))
        };
        assert_ne!(numbers(&at(-1.)?), numbers(&at(1.)?), "{name}");
    }
    Ok(())
}

#[test]
fn the_decoder_term_is_the_density_of_what_was_dropped() -> Result<()> {
    let terms =
        numbers(&untrained(3, 0, "funnel: {kept: 1}")?.terms(&tensor(1, 3, |_, j| j as f64 + 1.), 1)?);
    assert!((terms[0] - log_normal(&[1., 2., 3.], 1.)).abs() < 1e-5);
    assert!((terms[1] - log_normal(&[2., 3.], 1.)).abs() < 1e-5);
    Ok(())
}

/// The marginal of this flow is Gaussian, with the moments of its samples.
#[test]
fn a_bound_tightens_up_to_the_true_density() -> Result<()> {
    let (pairs, rng) = (bent(3000, 2), &mut Run::default().rng("flow"));
    let base = trained(untrained(2, 0, "lu")?, &pairs, 100);
    let (flow, rows) =
        (Flow::with_base(shape(1, 0, "augment: {added: 1}")?, &base, rng)?, pairs.narrow(1, 1, 1)?);
    let samples = numbers(&flow.sample(&tensor(400_000, 0, |_, _| 0.), &mut Run::default().rng("samples"))?);
    let centre = mean(&samples);
    let deviation = mean(&samples.iter().map(|x| (x - centre).powi(2)).collect::<Vec<_>>()).sqrt();
    let truth = log_normal(&numbers(&(&rows - centre)?), deviation) / 3000.;
    let bound =
        |samples| Ok::<_, unsee::Error>(mean(&numbers(&flow.terms(&rows, samples)?.narrow(1, 0, 1)?)));
    let bounds = [bound(1)?, bound(4)?, bound(256)?];
    assert!(bounds[0] + 0.01 < bounds[1] && bounds[1] < bounds[2], "{bounds:?}");
    assert!((bounds[2] - truth).abs() < 0.01, "{bounds:?} against {truth}");
    Ok(())
}

#[test]
fn dequantised_levels_get_their_frequencies() -> Result<()> {
    let frequencies = [0.1, 0.6, 0.3];
    let rows = tensor(3000, 1, |i, _| f64::from(i % 10 > 0) + f64::from(i % 10 > 6));
    for encoder in ["[]", "GAUSS"] {
        let layers = format!(
            "dequantise: {{levels: 3, encoder: {encoder}}}, logit, act_norm, couplings: {{count: 2}}"
        );
        let flow = trained(untrained(1, 0, &layers)?, &rows, 300);
        let found = numbers(&flow.terms(&tensor(3, 1, |i, _| i as f64), 2000)?.narrow(1, 0, 1)?.exp()?);
        let samples =
            numbers(&flow.sample(&tensor(20_000, 0, |_, _| 0.), &mut Run::default().rng("samples"))?);
        for level in 0..3 {
            let share = samples.iter().filter(|&&sample| sample == level as f64).count() as f64 / 20_000.;
            assert!((found[level] - frequencies[level]).abs() < 0.05, "{encoder}: {found:?}");
            assert!((found[level] - share).abs() < 0.02, "{encoder}: {found:?} against {share}");
        }
    }
    Ok(())
}

#[test]
fn act_norm_starts_by_standardising() -> Result<()> {
    let rows = ((bent(1000, 2) * 30.)? + 100.)?;
    let mut flow = untrained(2, 0, "act_norm")?;
    let schedule = Schedule { steps: 1, batch: 8, learning_rate: 0., weight_decay: 0. };
    flow.fit(&Examples { training: rows.clone(), validation: rows.clone() }, schedule, &Run::default())?;
    let noise = flow.to_noise(&rows)?;
    assert!(mean(&numbers(&noise)).abs() < 0.15 && (mean(&numbers(&noise.sqr()?)) - 1.).abs() < 0.2);
    Ok(())
}

#[test]
fn a_base_stays_as_it_was_fitted_and_guides_the_layers_before_it() -> Result<()> {
    let rows = bent(3000, 2);
    let base = trained(untrained(2, 0, "act_norm, plu, couplings: {count: 4, NET}")?, &rows, 200);
    let over = |layers| Flow::with_base(shape(2, 1, layers)?, &base, &mut Run::default().rng("flow"));
    let with_context = |rows: &Tensor| Tensor::cat(&[rows, &bent(3000, 1).zeros_like()?], 1);
    let own = numbers(&base.log_density(&rows)?);
    assert_eq!(numbers(&over("lu")?.log_density(&with_context(&rows)?)?), own);

    let shifted = with_context(&(&rows + 0.7)?)?;
    let flow = trained(over("lu")?, &shifted, 300);
    assert!((mean(&numbers(&flow.log_density(&shifted)?)) - mean(&own)).abs() < 0.05);
    let [stored, fitted] = [&flow, &base].map(|flow| serde_json::to_value(flow).unwrap()["weights"].take());
    for (name, tensor) in fitted.as_object().unwrap() {
        assert_eq!(&stored[name.replacen("layers", "layers.1.0", 1)], tensor, "{name}");
    }
    assert!(over("funnel: {kept: 1}").err().unwrap().to_string().contains("the base has 2"));
    Ok(())
}

#[test]
fn layers_that_do_not_fit_are_refused() {
    for (layers, complaint) in [
        ("spline: {passive: 2}", "layers.0 (spline) is not a valid layer for 2 columns"),
        ("permutation: [0, 0]", "each column once"),
        ("lu, funnel: {kept: 2}", "layers.1 (funnel) is not"),
        ("funnel: {kept: 1, decoder: [max: {size: 2}]}", "layers.0.decoder.0 (max) is not"),
        ("squeeze", "even sides"),
        ("image: {height: 3, width: 1}", "divides"),
        ("image: {height: 0, width: 1}", "divides"),
        ("autoregressive: {hidden: [0]}", "hidden layers"),
        ("activation: {bins: 0}", "bins"),
        ("augment: {added: 1, encoder: [augment: {added: 1}]}", "exact"),
        ("repeat: {times: 2000, layers: [repeat: {times: 2000, layers: [lu]}]}", "over 2000 layers"),
        ("couplings: {count: 2, hidden: [60000, 60000]}", "weights"),
        ("couplings: {count: 2, hiden: [3]}", "unknown field `hiden`"),
        ("reverse, dequantise: {levels: 2}", "to be the first layer"),
        ("repeat: {times: 1, layers: [dequantise: {levels: 2}]}", "to be the first layer"),
        ("glow", "unknown variant `glow`"),
    ] {
        let error = untrained(2, 0, layers).err().unwrap().to_string();
        assert!(error.contains(complaint), "{layers}: {error}");
    }
}
