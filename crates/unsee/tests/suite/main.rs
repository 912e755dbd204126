//! The library through its public API. One binary, because each takes a while to link.

mod audit;
mod autoencoders;
mod awkward_columns;
mod bad_input;
mod checkpoints;
mod decorrelation;
mod density;
mod described;
mod devices;
mod discover;
mod domain;
mod drivers;
#[path = "../../../unsee-kernels/tests/emulator/mod.rs"]
mod emulator;
mod eraser;
mod exploration;
mod findings;
mod flatness;
mod flows;
mod image_references;
mod images;
mod matching;
mod model_file;
mod model_outputs;
mod references;
mod robustness;
mod score;
mod simulations;
mod stored_keys;
mod tables;
mod unfolding;
mod weights;
