//! Reading the score of model formats 2 and 3: the likelihood, and an average over mixtures of probabilistic PCAs.

use serde::{Deserialize, Deserializer};

use super::{Member, ScoreEnsemble};
use crate::array::Array;
use crate::coordinates::Encoding;
use crate::flow::Flow;
use crate::neighborhoods::{Components, DistanceModel, Metric, Transform};

#[derive(Deserialize)]
#[serde(untagged)]
enum StoredEnsemble {
    Current(ScoreEnsemble),
    Format2(Format2Ensemble),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Format2Ensemble {
    encoding: Encoding,
    patches: Format2Mixtures,
    scales: [Format2Scale; 2],
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Format2Mixtures {
    conditioner: Option<Flow>,
    means: Vec<f64>,
    whitening: Array<f32>,
    covers: Vec<Components>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Format2Scale {
    centre: f64,
    spread: f64,
}

impl From<StoredEnsemble> for ScoreEnsemble {
    fn from(stored: StoredEnsemble) -> Self {
        let Format2Ensemble { encoding, patches, scales } = match stored {
            StoredEnsemble::Current(ensemble) => return ensemble,
            StoredEnsemble::Format2(ensemble) => ensemble,
        };
        let Format2Mixtures { conditioner, means, whitening, covers } = patches;
        let mixture_weight = (covers.len() as f64).min(encoding.width() as f64 / 2.);
        let members = scales.into_iter().zip([1., mixture_weight]).map(|(scale, weight)| Member {
            center: scale.centre,
            spread: scale.spread,
            weight: weight / (1. + mixture_weight),
            missing_value_penalty: 0.,
        });
        let metrics = vec![Metric { transform: Transform::Whitening(whitening), scales: vec![covers] }];
        Self {
            encoding,
            distances: DistanceModel { conditioner, means, metrics },
            members: members.collect(),
        }
    }
}

pub(in crate::tasks) fn deserialize_ensemble<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<ScoreEnsemble>, D::Error> {
    Ok(Option::<StoredEnsemble>::deserialize(deserializer)?.map(ScoreEnsemble::from))
}
