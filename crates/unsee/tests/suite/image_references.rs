//! The networks of images against diffusers and TorchCFM. `fixtures/image_references.py` made the values.

use serde_json::Value;
use unsee::candle::{Device, Tensor};
use unsee::matching::{Field, UNetShape};
use unsee::vae::{KlShape, Vae, VaeNetwork, VaeShape};
use unsee::{Result, Run};

const DIFFUSERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/diffusers");

fn stored(case: &str, name: &str) -> Tensor {
    let mut cases: Value = serde_json::from_str(include_str!("../fixtures/image_references.json")).unwrap();
    Tensor::new(serde_json::from_value::<Vec<Vec<f32>>>(cases[case][name].take()).unwrap(), &Device::Cpu)
        .unwrap()
}

#[track_caller]
fn assert_close(found: &Tensor, expected: &Tensor) {
    let error: f32 = (found - expected).and_then(|error| error.abs()?.max_all()?.to_scalar()).unwrap();
    assert!(error < 1e-4, "off by {error}");
}

#[test]
fn an_autoencoder_of_diffusers_gives_its_outputs_and_is_saved_as_it_was() -> Result<()> {
    let (vae, folder) = (Vae::from_diffusers(DIFFUSERS, [4, 6])?, tempfile::tempdir().unwrap());
    let [means, log_variances] = vae.encode(&stored("autoencoder", "rows"))?;
    assert_close(&means, &stored("autoencoder", "means"));
    assert_close(&log_variances, &stored("autoencoder", "log_variances"));
    assert_close(&vae.decode(&means)?, &stored("autoencoder", "decoded"));

    vae.save_diffusers(&folder)?;
    assert_eq!(Vae::from_diffusers(&folder, [4, 6])?.shape(), vae.shape());
    let [theirs, ours] = [DIFFUSERS.as_ref(), folder.path()].map(|folder: &std::path::Path| {
        unsee::candle::safetensors::load(folder.join("diffusion_pytorch_model.safetensors"), &Device::Cpu)
            .unwrap()
    });
    assert_eq!(theirs.len(), ours.len());
    theirs.iter().for_each(|(name, tensor)| assert_close(&ours[name], tensor));
    Ok(())
}

#[test]
fn the_unet_matches_torchcfm() -> Result<()> {
    let shape = UNetShape {
        image: [4, 4, 2],
        context: 2,
        channels: vec![32, 64],
        attention: vec![1],
        groups: Some(32),
    };
    let mut model = serde_json::to_value(Field::new(shape, &mut Run::default().rng("unet"))?).unwrap();
    for (name, tensor) in model["weights"].as_object_mut().unwrap() {
        let places = 0..tensor["bytes"].as_array().unwrap().len() / 4;
        let numbers =
            places.map(|place| ((place * place + 7 * name.len() * place) % 101) as f32 / 500. - 0.1);
        tensor["bytes"] = numbers.flat_map(f32::to_le_bytes).collect::<Vec<_>>().into();
    }
    let (field, context): (Field, _) =
        (serde_json::from_value(model).unwrap(), Tensor::eye(3, unsee::candle::DType::F32, &Device::Cpu)?);
    let velocity = field.velocity(&stored("unet", "rows"), &context.narrow(1, 0, 2)?, 0.3, 1.)?;
    assert_close(&velocity, &stored("unet", "velocity"));
    Ok(())
}

#[test]
fn the_papers_networks_have_the_papers_weights() -> Result<()> {
    let rng = &mut Run::default().rng("weights");
    let vae = Vae::new(VaeShape { image: [64, 64, 3], network: VaeNetwork::Kl(KlShape::paper()) }, rng)?;
    assert_eq!((vae.parameters(), vae.latent()), (20_270_343, [8, 8, 4]));
    assert_eq!(Field::new(UNetShape::paper([32, 32, 4], 10), rng)?.parameters(), 6_083_780);
    Ok(())
}
