//! The first value of each stream at seed 7. A failure here means that seeded results have changed.

use rand::RngExt;

use super::*;
use crate::{Rng, Run};

const SEED: u64 = 7;

#[track_caller]
fn assert_first_value(key: &str, mut rng: Rng, expected: u64) {
    assert_eq!(rng.random::<u64>(), expected, "the stream of key '{key}' has changed");
}

#[test]
fn stage_keys_are_frozen() {
    for (key, expected) in [
        (AUDIT, 0x67199391a12bdb30),
        (AUTOENCODER, 0xd65316d4c2508351),
        (BOOTSTRAP, 0x39c47355adaff9f7),
        (CALIBRATION, 0x9e8a321785306656),
        (CLOSURE, 0x7f6c3c0f245f7ac7),
        (DENSITY, 0x229996408dfe8603),
        (DRAW_LIMITS, 0x14b68bd17c8663b8),
        (ERASER, 0xa9398357e563e36f),
        (FAKES, 0xac47a5c0f905aee9),
        (FOLDING, 0xe9502aab26f9181d),
        (FUNNEL, 0x30b91bc53503553f),
        (MISSING_PATTERNS, 0xfce2b8c6418d7e83),
        (NEGATIVE_WEIGHTS, 0x551de31ec29c02a5),
        (OBSERVED_BASE, 0xe1d195c56ec2d5e4),
        (DISTANCE_MODEL, 0xceae02cd57bcc7b1),
        (READING, 0x476045e8e59b7226),
        (REPORT, 0x63be7664c7f3c835),
        (RESIDUALS, 0x1ef00ecb8296be6e),
        (SCORES, 0x6ae708c5c544f834),
        (SIMULATION, 0x54caa34ae8dcc17c),
        (SPECTRA, 0xafda8ea7ea6a5902),
        (STATES, 0x78cc825bfedd04de),
        (TRUE_BASE, 0x03780e7ec8b0c1ab),
        (UNFOLDING, 0x9a256192916c5c78),
        (ROWS, 0xc9f6ac37954c5ca7),
    ] {
        assert_first_value(key, Run::seeded(SEED).stage(key, "any label").rng(ROWS), expected);
    }
}

#[test]
fn stream_keys_are_frozen() {
    for (key, expected) in [
        (BASELINES, 0x116b23c76f77b277),
        (CALIBRATION_SAMPLE, 0x226c7776692da664),
        (CHECKPOINT, 0x497263ae230ff312),
        (CLUSTERS, 0x7b48c513b9e36947),
        (CONDITIONER, 0x8b61bc9653e93d3c),
        (COORDINATES, 0x5a3dd310ebbd034c),
        (DIRECTIONS, 0xe2b7368614c83155),
        (EARLY_STOPPING, 0x13f9326c9af2e238),
        (EVENTS, 0xae19fc1e624df12f),
        (FACTOR_SAMPLES, 0xbf19db935a2f7f4a),
        (FOLDS, 0x8b5c7c40574b142b),
        (PLOT_ROWS, 0x884ebb78d52e6832),
        (PREPARATION, 0xb2fa15e65938a037),
        (RANKS, 0x9f503472e2d7d940),
        (SAMPLE, 0x184c0885b727ae20),
        (SCORE_ENSEMBLE, 0x8b8afc4ad6066104),
        (SPLIT, 0xade99f4193c041ab),
        (TIES, 0x9bfc5aa37c6ea61e),
        (TWO_SAMPLE_TEST, 0x4cac1d4e43383d54),
        (UNPAIRED_TABLES, 0x6e68f1f200f03bc0),
        (VALIDATION, 0x4b20a05089232510),
        (WEIGHTS, 0xda9316c7f23b8b1f),
        (ROWS, 0xebddb0739a73b489),
    ] {
        assert_first_value(key, Run::seeded(SEED).rng(key), expected);
    }
}

#[test]
fn indexed_stream_keys_are_frozen() {
    for (key, expected) in [
        (EPOCH, 0x9e4773f1c3a2f3c3),
        (FOLD_BLOCK, 0x331e31f8d5c340fb),
        (REPLICA, 0xdf79b1c4dc0ef7f2),
        (SAMPLE_CHUNK, 0x4536e92efb0fb5e8),
        (STEP, 0xa201d4385f2f11d8),
        (UNFOLD_BLOCK, 0x1f0ad0557dce64ee),
        (FAKES, 0x30af5eadf5938601),
    ] {
        assert_first_value(key, Run::seeded(SEED).indexed_rng(key, 3), expected);
    }
}

#[test]
fn formatted_and_nested_keys_are_frozen() {
    let (run, fold_key, cut_key) = (Run::seeded(SEED), format_fold_key(1, 5), format_random_cut_key(3, 0.01));
    let nested_run = run.stage(&fold_key, "outer").stage(STATES, "inner");
    assert_first_value(&fold_key, nested_run.rng(WEIGHTS), 0x1b21f8fc4188e213);
    assert_first_value(&cut_key, run.rng(&cut_key), 0xc252470034412b8b);
}

#[test]
fn progress_reports_show_labels_instead_of_keys() {
    let (sender, receiver) = std::sync::mpsc::channel();
    let run = Run::default().watched(move |progress| sender.send(progress.stage.to_owned()).unwrap());
    run.stage(ERASER, "outer").stage(AUDIT, "inner").report(0, 1);
    assert_eq!(receiver.try_recv().unwrap(), "outer: inner");
}
