//! Our models against zuko and PyTorch, with the same weights. `fixtures/references.py` made the values.

use serde::Deserialize;
use unsee::candle::{Device, Tensor};
use unsee::flow::Flow;
use unsee::matching::Field;

#[derive(Deserialize)]
struct Case<Model> {
    model: Model,
    rows: Vec<Vec<f32>>,
    expected: Vec<Vec<f32>>,
}

#[derive(Deserialize)]
struct Cases {
    flow: Case<Flow>,
    field: Case<Field>,
    autoregressive: Case<Flow>,
    image: Case<Flow>,
}

impl<Model> Case<Model> {
    fn check(self, compute: impl Fn(&Model, Tensor) -> unsee::Result<Tensor>) {
        let found = compute(&self.model, Tensor::new(self.rows, &Device::Cpu).unwrap()).unwrap();
        for (found, expected) in found.to_vec2::<f32>().unwrap().concat().iter().zip(self.expected.concat()) {
            assert!((found - expected).abs() < 1e-4, "{found} against {expected}");
        }
    }
}

fn cases() -> Cases {
    serde_json::from_str(include_str!("../fixtures/references.json")).unwrap()
}

#[test]
fn a_conditional_spline_flow_matches_zuko() {
    cases().flow.check(|flow, rows| flow.log_density(&rows));
}

#[test]
fn an_autoregressive_flow_matches_zuko() {
    cases().autoregressive.check(|flow, rows| flow.log_density(&rows));
}

#[test]
fn a_convolutional_flow_matches_pytorch() {
    cases().image.check(|flow, rows| flow.log_density(&rows));
}

#[test]
fn the_velocity_network_matches_pytorch() {
    cases()
        .field
        .check(|field, rows| field.velocity(&rows.narrow(1, 0, 2)?, &rows.narrow(1, 2, 2)?, 0.3, 1.));
}
